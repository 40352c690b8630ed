<?xml version="1.0"?>
<!-- Three equal rods in the x-z plane, which start horizontal. Their motion is chaotic. -->
<robot name="triple_pendulum" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>
  <xacro:arg name="length" default="1.0"/>
  <xacro:arg name="mass" default="1.0"/>
  <xacro:property name="length" value="$(arg length)"/>
  <xacro:property name="mass" value="$(arg mass)"/>

  <link name="base"/>
  <xacro:beam name="upper" length="${length}" radius="${length / 50}" mass="${mass}" material="arm"/>
  <xacro:beam name="middle" length="${length}" radius="${length / 50}" mass="${mass}" material="steel"/>
  <xacro:beam name="lower" length="${length}" radius="${length / 50}" mass="${mass}" material="arm"/>
  <xacro:pin name="hinge1" parent="base" child="upper"/>
  <xacro:pin name="hinge2" parent="upper" child="middle" at="${length}"/>
  <xacro:pin name="hinge3" parent="middle" child="lower" at="${length}"/>
</robot>
