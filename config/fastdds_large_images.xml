<?xml version="1.0" encoding="UTF-8"?>
<!--
  For best-effort cameras. Fast DDS's default shared-memory segment is smaller than one frame, so
  most frames are lost. Set this in the environment of the camera's process:

    export FASTRTPS_DEFAULT_PROFILES_FILE=/path/to/fastdds_large_images.xml

  From Kilted on, the variable is called FASTDDS_DEFAULT_PROFILES_FILE.
-->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>large_shm</transport_id>
      <type>SHM</type>
      <segment_size>134217728</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>udp</transport_id>
      <type>UDPv4</type>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="large_images" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>large_shm</transport_id>
        <transport_id>udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
