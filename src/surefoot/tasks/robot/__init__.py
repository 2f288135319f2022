"""Any LeRobot robot as an environment, with a person to reset the scene and judge each episode."""
