<?xml version="1.0"?>
<package format="3">
  <name>dummy_vlm</name>
  <version>0.1.0</version>
  <description>Starts Xiao Hei under the names that the challenge's launch command uses.</description>
  <maintainer email="nobody@example.com">Xiao Hei contributors</maintainer>
  <license>MIT</license>

  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
