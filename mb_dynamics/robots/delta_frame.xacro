<?xml version="1.0"?>
<!-- The dimensions, base, platform and arms that the bundled Deltas share. -->
<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>

  <xacro:arg name="base_radius" default="0.2"/>
  <xacro:arg name="platform_radius" default="0.045"/>
  <xacro:arg name="arm_length" default="0.35"/>
  <xacro:arg name="rod_length" default="0.8"/>
  <xacro:arg name="rod_spacing" default="0.1"/>
  <xacro:arg name="home_depth" default="0.75"/>
  <xacro:arg name="arm_mass" default="1.4"/>
  <xacro:arg name="rod_mass" default="0.14"/>
  <xacro:arg name="platform_mass" default="1.1"/>

  <xacro:property name="base_radius" value="$(arg base_radius)"/>
  <xacro:property name="platform_radius" value="$(arg platform_radius)"/>
  <xacro:property name="arm" value="$(arg arm_length)"/>
  <xacro:property name="rod" value="$(arg rod_length)"/>
  <xacro:property name="spacing" value="$(arg rod_spacing)"/>
  <xacro:property name="depth" value="$(arg home_depth)"/>

  <!-- The triangle of arm, rod and the span from motor to wrist gives the angles at home. -->
  <xacro:property name="span" value="${hypot(base_radius - platform_radius, depth)}"/>
  <xacro:property name="arm_angle" value="${atan2(depth, platform_radius - base_radius)
                                           - acos((arm**2 + span**2 - rod**2) / (2 * arm * span))}"/>
  <xacro:property name="elbow_angle" value="${acos((span**2 - arm**2 - rod**2) / (2 * arm * rod))}"/>

  <link name="base">
    <xacro:cylinder length="0.06" radius="${base_radius - 0.02}" mass="40" material="frame" xyz="0 0 0.03"/>
  </link>
  <link name="platform">
    <xacro:cylinder length="0.03" radius="${platform_radius}" mass="$(arg platform_mass)" material="arm"/>
  </link>

  <!-- A motor's angle is 0 with its arm level, and grows as the arm swings down. -->
  <xacro:macro name="driven_arm" params="n azimuth">
    <xacro:beam name="arm${n}" length="${arm}" radius="0.03" mass="$(arg arm_mass)" material="arm"/>
    <xacro:hinge name="motor${n}" parent="base" child="arm${n}" axis="0 1 0"
                 xyz="${base_radius * cos(azimuth)} ${base_radius * sin(azimuth)} 0" rpy="0 0 ${azimuth}"
                 lower="-0.8" upper="1.65" effort="160" velocity="15"/>
  </xacro:macro>
</robot>
