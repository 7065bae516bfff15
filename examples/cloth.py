"""A worn arm learns from small images how a cloth flies, and then swings it out of a heap and over a table.

It runs on MuJoCo alone, whose flex the cloth is. The first run practises and trains, which takes some minutes, and
saves the schema for the next. Options go to `myoloop up`.
"""

import sys
from pathlib import Path

import myoloop
from myoloop.backends.scenes.cloth import Cloth
from myoloop.cli.pictures import Backdrop, save_animation
from myoloop.learning.cloth.planning import cloth_channels, seen_spread
from myoloop.learning.cloth.spreader import Spreader
from myoloop.ros.client import private_graph
from myoloop.ros.graph_port import GraphPort
from myoloop.schema.dynamic import load_dynamic

SCHEMA, FILM = Path("results/cloth.npz"), Path("results/cloth.gif")

arm, captions = myoloop.load_robot("arm"), {}
with private_graph(["arm", "--scene=cloth", "--worn=1", "--lockstep", *sys.argv[1:]]) as client:
    port = GraphPort(client, arm, cloth_channels(arm))
    spreader = Spreader(arm, port, port.order)
    spreader.approach()
    if not SCHEMA.exists():
        for share in spreader.learn():
            print(f"After {port.time:.0f} s of practice, its swings spread {share:.0%}", flush=True)
        SCHEMA.parent.mkdir(exist_ok=True)
        spreader.schema.save(SCHEMA)
    spreader.schema = load_dynamic(SCHEMA, arm)

    camera = port.film()
    for heap in range(3):
        captions[port.time] = "The cloth is crumpled"
        spreader.crumple(heap)
        captions[port.time], before = "Swinging as the schema plans", seen_spread(port.reading)
        swings = spreader.spread()
        print(f"Heap {heap}: from {before:.0%} to {seen_spread(port.reading):.0%} by the camera; swings: {swings}")
    times, postures, tensions, states = camera.footage()

curves = {"cloth on the table": [100 * Cloth.spread(state) for state in states]}
backdrop = Backdrop(Cloth(), states, "%", curves, view=(1.2, 0.35))
save_animation(arm, times, postures, tensions, FILM, captions, backdrop=backdrop)
print(f"Saved {FILM}")
