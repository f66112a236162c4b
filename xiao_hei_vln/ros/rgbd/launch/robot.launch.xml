<launch>
  <!-- An empty argument leaves the choice to the environment. -->
  <arg name="robot" default="$(env XIAO_HEI_ROBOT rgbd)" description="rgbd, turtlebot4, realsense, zed or a profile's path"/>
  <arg name="namespace" default="/" description="The robot's namespace"/>
  <arg name="responder" default="" description="perception, qwen, gemini, scene_gemini or dummy"/>
  <arg name="detector" default="" description="local, sidecar or vlm"/>
  <arg name="use_sim_time" default="false" description="Wait for /clock, and give it to RViz"/>
  <arg name="rviz" default="false" description="Show the agent's objects, plan and answer"/>

  <!-- With no package, xiao-hei is found on the PATH, so activate its environment first. -->
  <node exec="xiao-hei" namespace="$(var namespace)" output="screen"
        args="node --robot=$(var robot) --responder=$(var responder) --detector=$(var detector)">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
  </node>

  <node if="$(var rviz)" pkg="rviz2" exec="rviz2" name="xiao_hei_rviz" namespace="$(var namespace)"
        args="-d $(dirname)/robot.rviz">
    <param name="use_sim_time" value="$(var use_sim_time)"/>
    <remap from="/tf" to="tf"/>
    <remap from="/tf_static" to="tf_static"/>
  </node>
</launch>
