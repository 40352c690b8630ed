<?xml version="1.0"?>
<!--
  An IRSBot-2: two limbs move the platform in the x-z plane without turning it. Each limb is a
  parallelogram that keeps an elbow level, and two rods on universal joints that brace the platform
  against sideways loads. The dimensions and masses are representative, not the prototype's.
  A motor's angle is 0 with its arm level, and grows as the arm swings down.
-->
<robot name="irsbot2" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="parts.xacro"/>

  <xacro:arg name="base_half_length" default="0.083"/>
  <xacro:arg name="platform_half_length" default="0.05"/>
  <xacro:arg name="platform_half_width" default="0.04"/>
  <xacro:arg name="elbow_half_width" default="0.15"/>
  <xacro:arg name="arm_length" default="0.321"/>
  <xacro:arg name="rod_length" default="0.4506"/>
  <xacro:arg name="home_depth" default="0.55"/>
  <xacro:arg name="arm_mass" default="1.8"/>
  <xacro:arg name="rod_mass" default="0.25"/>
  <xacro:arg name="platform_mass" default="1.5"/>

  <xacro:property name="base_x" value="$(arg base_half_length)"/>
  <xacro:property name="platform_x" value="$(arg platform_half_length)"/>
  <xacro:property name="platform_y" value="$(arg platform_half_width)"/>
  <xacro:property name="elbow_y" value="$(arg elbow_half_width)"/>
  <xacro:property name="arm" value="$(arg arm_length)"/>
  <xacro:property name="rod" value="$(arg rod_length)"/>
  <xacro:property name="depth" value="$(arg home_depth)"/>
  <!-- The parallelogram's short side, from the arm to the tie. -->
  <xacro:property name="tie_x" value="0.08"/>
  <xacro:property name="tie_z" value="0.095"/>

  <!-- Seen along y, the arm, the rods and the span from motor to wrist make a triangle. -->
  <xacro:property name="span" value="${hypot(base_x - platform_x, depth)}"/>
  <xacro:property name="rod_seen" value="${sqrt(rod**2 - (elbow_y - platform_y)**2)}"/>
  <xacro:property name="arm_angle" value="${atan2(depth, platform_x - base_x)
                                           - acos((arm**2 + span**2 - rod_seen**2) / (2 * arm * span))}"/>
  <!-- A rod's components at home, along and across its outer joint axis, which is level and at 45 degrees to x. -->
  <xacro:property name="rod_x" value="${platform_x - base_x - arm * cos(arm_angle)}"/>
  <xacro:property name="rod_along" value="${(rod_x + platform_y - elbow_y) / sqrt(2)}"/>
  <xacro:property name="rod_across" value="${(platform_y - elbow_y - rod_x) / sqrt(2)}"/>
  <xacro:property name="outer_angle" value="${atan2(rod_across, depth - arm * sin(arm_angle))}"/>
  <xacro:property name="inner_angle" value="${acos(rod_along / rod)}"/>

  <link name="base">
    <xacro:cylinder length="0.3" radius="0.06" mass="30" material="frame" xyz="0 0 0.06" rpy="0 ${pi / 2} 0"/>
  </link>
  <link name="platform">
    <xacro:cylinder length="0.03" radius="${hypot(platform_x, platform_y)}" mass="$(arg platform_mass)" material="arm"/>
  </link>

  <!-- A rod between two universal joints; `side` is the sign of its y in the limb's frame. -->
  <xacro:macro name="rod" params="name elbow azimuth side carries_platform:=false">
    <link name="${name}_cross">
      <xacro:cylinder length="0.035" radius="0.018" mass="0.05" material="steel"/>
    </link>
    <xacro:hinge name="${name}_outer" parent="${elbow}" child="${name}_cross" axis="1 0 0"
                 xyz="0 ${side * elbow_y} 0" rpy="0 0 ${side * pi / 4}" lower="-1.5" upper="1.5"/>
    <xacro:beam name="${name}_rod" length="${rod}" radius="0.01" mass="$(arg rod_mass)" material="carbon"/>
    <xacro:hinge name="${name}_inner" parent="${name}_cross" child="${name}_rod" axis="0 1 0"
                 lower="0.3" upper="2.85"/>

    <!-- One rod carries the platform in the tree; the others close loops on it. -->
    <xacro:if value="${carries_platform}">
      <link name="wrist_cross"/>
      <link name="wrist_yoke"/>
      <xacro:hinge name="wrist_inner" parent="${name}_rod" child="wrist_cross" axis="0 1 0"
                   xyz="${rod} 0 0" lower="-2.85" upper="-0.3"/>
      <xacro:hinge name="wrist_outer" parent="wrist_cross" child="wrist_yoke" axis="1 0 0"
                   lower="-1.5" upper="1.5"/>
      <joint name="platform_mount" type="fixed">
        <parent link="wrist_yoke"/>
        <child link="platform"/>
        <origin xyz="${-(platform_x + platform_y) / sqrt(2)} ${side * (platform_x - platform_y) / sqrt(2)} 0"
                rpy="0 0 ${-azimuth - side * pi / 4}"/>
      </joint>
    </xacro:if>
    <xacro:unless value="${carries_platform}">
      <loop name="${name}_wrist" type="universal">
        <predecessor link="${name}_rod"><origin xyz="${rod} 0 0"/></predecessor>
        <successor link="platform">
          <origin xyz="${cos(azimuth) * platform_x} ${cos(azimuth) * side * platform_y} 0"
                  rpy="0 0 ${azimuth + side * pi / 4}"/>
        </successor>
        <axis xyz="0 1 0"/>
        <axis2 xyz="1 0 0"/>
      </loop>
    </xacro:unless>
  </xacro:macro>

  <xacro:macro name="limb" params="name azimuth carries_platform:=false">
    <xacro:beam name="${name}_arm" length="${arm}" radius="0.04" mass="$(arg arm_mass)" material="arm"/>
    <xacro:hinge name="${name}_motor" parent="base" child="${name}_arm" axis="0 1 0"
                 xyz="${cos(azimuth) * base_x} 0 0" rpy="0 0 ${azimuth}"
                 lower="-0.6" upper="1.7" effort="200" velocity="15"/>

    <link name="${name}_elbow">
      <xacro:cylinder length="${2 * elbow_y}" radius="0.018" mass="0.7" material="steel" rpy="${pi / 2} 0 0"/>
      <visual>
        <origin xyz="${tie_x / 2} 0 ${tie_z / 2}" rpy="0 ${atan2(tie_x, tie_z)} 0"/>
        <geometry><cylinder length="${hypot(tie_x, tie_z)}" radius="0.012"/></geometry>
        <material name="steel"/>
      </visual>
    </link>
    <xacro:hinge name="${name}_elbow_pin" parent="${name}_arm" child="${name}_elbow" axis="0 1 0"
                 xyz="${arm} 0 0" lower="-1.7" upper="0.6"/>

    <xacro:beam name="${name}_tie" length="${arm}" radius="0.009" mass="0.3" material="carbon"/>
    <xacro:hinge name="${name}_tie_pin" parent="base" child="${name}_tie" axis="0 1 0"
                 xyz="${cos(azimuth) * (base_x + tie_x)} 0 ${tie_z}" rpy="0 0 ${azimuth}"
                 lower="-0.6" upper="1.7"/>
    <loop name="${name}_parallelogram" type="revolute">
      <predecessor link="${name}_tie"><origin xyz="${arm} 0 0"/></predecessor>
      <successor link="${name}_elbow"><origin xyz="${tie_x} 0 ${tie_z}"/></successor>
      <axis xyz="0 1 0"/>
    </loop>

    <xacro:rod name="${name}_a" elbow="${name}_elbow" azimuth="${azimuth}" side="1"
               carries_platform="${carries_platform}"/>
    <xacro:rod name="${name}_b" elbow="${name}_elbow" azimuth="${azimuth}" side="-1"/>
  </xacro:macro>

  <xacro:limb name="left" azimuth="${pi}" carries_platform="true"/>
  <xacro:limb name="right" azimuth="0"/>

  <xacro:macro name="limb_settings" params="name">
    <actuator joint="${name}_motor"/>
    <home joint="${name}_motor" position="${arm_angle}"/>
    <home joint="${name}_elbow_pin" position="${-arm_angle}"/>
    <home joint="${name}_tie_pin" position="${arm_angle}"/>
    <home joint="${name}_a_outer" position="${outer_angle}"/>
    <home joint="${name}_a_inner" position="${inner_angle}"/>
    <home joint="${name}_b_outer" position="${-outer_angle}"/>
    <home joint="${name}_b_inner" position="${inner_angle}"/>
  </xacro:macro>

  <mb_dynamics>
    <task link="platform" coordinates="x z"/>
    <xacro:limb_settings name="left"/>
    <xacro:limb_settings name="right"/>
    <home joint="wrist_inner" position="${-inner_angle}"/>
    <home joint="wrist_outer" position="${-outer_angle}"/>
  </mb_dynamics>
</robot>
