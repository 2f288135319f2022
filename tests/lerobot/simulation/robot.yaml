# The simulated arm, to stand in for the robot.yaml of docs/robots.md.
module: slalom_robot
type: slalom_arm
environment_state: cup.*
fps: 20
low: -1.5
high: 1.5
