<?xml version="1.0"?>
<?xml-model href="http://download.ros.org/schema/package_format3.xsd" schematypens="http://www.w3.org/2001/XMLSchema"?>
<package format="3">
  <name>vlm_genai_ros</name>
  <version>0.1.0</version>
  <description>Asks a vision-language model about camera frames, locally or on a server.</description>
  <maintainer email="maintainers@example.com">vlm_genai_ros maintainers</maintainer>
  <license>Apache-2.0</license>

  <exec_depend>builtin_interfaces</exec_depend>
  <exec_depend>cv_bridge</exec_depend>
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch</exec_depend>
  <exec_depend>launch_ros</exec_depend>
  <exec_depend>lifecycle_msgs</exec_depend>
  <exec_depend>nav_msgs</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>rosgraph_msgs</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>std_srvs</exec_depend>
  <exec_depend>tf2_msgs</exec_depend>
  <exec_depend>vision_msgs</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <!-- OpenVINO GenAI, PyAV, mcap and rosbags come from pip: `make setup` installs them. -->
  <exec_depend>python3-bs4</exec_depend>
  <exec_depend>python3-filelock</exec_depend>
  <exec_depend>python3-httpx</exec_depend>
  <exec_depend>python3-jinja2</exec_depend>
  <exec_depend>python3-jsonschema</exec_depend>
  <exec_depend>python3-natsort</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>python3-opencv</exec_depend>
  <exec_depend>python3-pil</exec_depend>
  <exec_depend>python3-platformdirs</exec_depend>
  <exec_depend>python3-regex</exec_depend>
  <exec_depend>python3-scipy</exec_depend>
  <exec_depend>python3-tqdm</exec_depend>
  <exec_depend>python3-venv</exec_depend>
  <exec_depend>python3-yaml</exec_depend>

  <test_depend>ffmpeg_image_transport_msgs</test_depend>
  <test_depend>foxglove_msgs</test_depend>
  <test_depend>python3-pytest</test_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
