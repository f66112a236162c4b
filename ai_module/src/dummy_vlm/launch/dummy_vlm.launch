<launch>
  <!-- An empty argument leaves the choice to the environment, and then to config/xiao_hei.env. -->
  <arg name="responder" default="" description="perception, qwen, gemini, scene_gemini or dummy"/>
  <arg name="model" default="" description="The name of the Qwen or Gemini model"/>
  <arg name="detector" default="" description="local, sidecar or vlm"/>
  <arg name="camera" default="" description="simulator, real, or x,y,z in metres"/>
  <arg name="time_limit" default="" description="Seconds for a question"/>
  <arg name="competition" default="" description="true counts them from launch, false from the question"/>
  <arg name="rviz" default="false" description="Show the agent's objects, plan and frontiers"/>

  <!-- A node that dies is started again, and resumes its question. -->
  <node pkg="dummy_vlm" exec="dummyVLM" name="dummyVLM" output="screen"
        respawn="true" respawn_delay="2.0"
        args="responder=$(var responder) model=$(var model) detector=$(var detector) camera=$(var camera) time_limit=$(var time_limit) competition=$(var competition)"/>

  <group if="$(var rviz)">
    <node pkg="rviz2" exec="rviz2" name="xiao_hei_rviz"
          args="-d $(find-pkg-share dummy_vlm)/rviz/xiao_hei.rviz"/>
  </group>
</launch>
