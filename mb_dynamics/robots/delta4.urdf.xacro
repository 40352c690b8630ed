<?xml version="1.0"?>
<!--
  An industrial Delta robot: rods on ball joints, geared motors, and a fourth axis that turns
  the tool through a telescopic shaft. The dimensions and masses are representative, and not those of any product.
-->
<robot name="delta4" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="delta_frame.xacro"/>

  <xacro:arg name="gear_ratio" default="30"/>
  <xacro:arg name="rotor_inertia" default="1e-4"/>
  <xacro:arg name="tube_length" default="0.55"/>
  <xacro:property name="tube" value="$(arg tube_length)"/>

  <xacro:macro name="spinner" params="name parent child axis">
    <joint name="${name}" type="continuous">
      <parent link="${parent}"/>
      <child link="${child}"/>
      <axis xyz="${axis}"/>
    </joint>
  </xacro:macro>

  <!-- URDF has no ball joint, so the upper one is three hinges. The rod's rotation about its own axis is an idle degree of freedom. -->
  <xacro:macro name="rod" params="name n azimuth side">
    <link name="${name}_socket"/>
    <link name="${name}_ball"/>
    <xacro:beam name="${name}" length="${rod}" radius="0.008" mass="$(arg rod_mass)" material="carbon"/>
    <xacro:hinge name="${name}_bend" parent="arm${n}" child="${name}_socket" axis="0 1 0"
                 xyz="${arm} ${side} 0" lower="0.15" upper="2.9"/>
    <xacro:hinge name="${name}_sway" parent="${name}_socket" child="${name}_ball" axis="0 0 1"
                 lower="-0.9" upper="0.9"/>
    <xacro:spinner name="${name}_spin" parent="${name}_ball" child="${name}" axis="1 0 0"/>
    <loop name="${name}_bottom" type="spherical">
      <predecessor link="${name}"><origin xyz="${rod} 0 0"/></predecessor>
      <successor link="platform">
        <origin xyz="${platform_radius * cos(azimuth) - side * sin(azimuth)}
                     ${platform_radius * sin(azimuth) + side * cos(azimuth)} 0"/>
      </successor>
    </loop>
  </xacro:macro>

  <xacro:macro name="limb" params="n azimuth">
    <xacro:driven_arm n="${n}" azimuth="${azimuth}"/>
    <xacro:rod name="rod${n}a" n="${n}" azimuth="${azimuth}" side="${spacing / 2}"/>
    <xacro:rod name="rod${n}b" n="${n}" azimuth="${azimuth}" side="${-spacing / 2}"/>
  </xacro:macro>

  <xacro:limb n="1" azimuth="0"/>
  <xacro:limb n="2" azimuth="${2 * pi / 3}"/>
  <xacro:limb n="3" azimuth="${4 * pi / 3}"/>

  <!-- The shaft's two universal joints are in phase, so the tool turns exactly as the motor does. -->
  <xacro:macro name="knuckle" params="name">
    <link name="${name}"><xacro:cylinder length="0.025" radius="0.015" mass="0.04" material="steel"/></link>
  </xacro:macro>
  <xacro:knuckle name="upper_yoke"/>
  <xacro:knuckle name="upper_cross"/>
  <xacro:knuckle name="lower_cross"/>
  <link name="outer_tube">
    <xacro:cylinder length="${tube}" radius="0.014" mass="0.25" material="steel" xyz="0 0 ${-tube / 2}"/>
  </link>
  <link name="inner_tube">
    <xacro:cylinder length="${tube}" radius="0.01" mass="0.15" material="carbon" xyz="0 0 ${tube / 2}"/>
  </link>
  <link name="tool">
    <xacro:cylinder length="0.03" radius="0.025" mass="0.15" material="steel" xyz="0 0 -0.03"/>
  </link>
  <xacro:hinge name="motor4" parent="base" child="upper_yoke" axis="0 0 1"
               lower="${-4 * pi}" upper="${4 * pi}" effort="12" velocity="50"/>
  <xacro:hinge name="upper_roll" parent="upper_yoke" child="upper_cross" axis="1 0 0" lower="-0.8" upper="0.8"/>
  <xacro:hinge name="upper_pitch" parent="upper_cross" child="outer_tube" axis="0 1 0" lower="-0.8" upper="0.8"/>
  <joint name="telescope" type="prismatic">
    <parent link="outer_tube"/>
    <child link="inner_tube"/>
    <axis xyz="0 0 -1"/>
    <limit lower="${tube}" upper="${2 * tube - 0.03}" effort="0" velocity="100"/>
  </joint>
  <xacro:hinge name="lower_pitch" parent="inner_tube" child="lower_cross" axis="0 1 0" lower="-0.8" upper="0.8"/>
  <xacro:hinge name="lower_roll" parent="lower_cross" child="tool" axis="1 0 0" lower="-0.8" upper="0.8"/>
  <xacro:spinner name="tool_bearing" parent="tool" child="platform" axis="0 0 1"/>

  <xacro:macro name="limb_settings" params="n">
    <actuator joint="motor${n}" gear_ratio="$(arg gear_ratio)" rotor_inertia="$(arg rotor_inertia)" rated_effort="55"/>
    <home joint="motor${n}" position="${arm_angle}"/>
    <home joint="rod${n}a_bend" position="${elbow_angle}"/>
    <home joint="rod${n}b_bend" position="${elbow_angle}"/>
  </xacro:macro>

  <mb_dynamics>
    <task link="tool" coordinates="x y z yaw"/>
    <xacro:limb_settings n="1"/>
    <xacro:limb_settings n="2"/>
    <xacro:limb_settings n="3"/>
    <actuator joint="motor4" gear_ratio="10" rotor_inertia="3e-5" rated_effort="4"/>
    <home joint="telescope" position="${depth}"/>
  </mb_dynamics>
</robot>
