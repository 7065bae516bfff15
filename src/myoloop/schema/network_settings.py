"""How large the paper's networks are, and how hard they work. This can be read without torch."""

from myoloop.settings import Settings, setting


class NetworkSettings(Settings):
    width: int = setting(160, "", "Units in a hidden layer, or twice the size of x if that is more", 1, 2048)
    postures: int = setting(10_000, "", "Equilibria of the robot file, for pre-training and rehearsal", 10, 1_000_000)
    pretraining_steps: int = setting(3000, "", "Batches that a new network trains on", 1, 100_000)
    steps: int = setting(300, "", "Batches in each fit to samples", 1, 100_000)
    rate: float = setting(0.02, "", "Greatest learning rate. It falls in proportion to errors below 1 σ.", 0, 1)
    batch: int = setting(256, "", "Rows in a batch", 1, 4096)
    rehearsal: float = setting(0.01, "", "Rehearsed rows for each measured one", 0, 100)
    enough: float = setting(0.0, "m", "A network stops training once its RMS error of length is below this", 0, 1)
    latent_steps: int = setting(10, "", "Most forward and backward passes for a command of the autoencoder", 0, 1000)
    seed: int = setting(0, "", "Of the equilibria, first weights and batches", 0, 2**32)
