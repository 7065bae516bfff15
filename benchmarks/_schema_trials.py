"""What the body schema's trials share."""


def with_encoders(robot):
    joints = robot.joints.copy()
    joints["encoder"] = True
    return robot.variant(joints=joints)
