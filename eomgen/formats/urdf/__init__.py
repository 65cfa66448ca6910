"""URDF files, as ROS's urdfdom reads them."""
