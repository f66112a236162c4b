<?xml version="1.0" encoding="UTF-8"?>
<CycloneDDS xmlns="https://cdds.io/config">
  <Domain Id="any">
    <Internal>
      <!-- A panorama is 3.7 MB, and Cyclone asks for 1 MiB. `max` takes what the host allows,
           where `min` would refuse to start with less. -->
      <SocketReceiveBufferSize max="10MiB"/>
      <!-- Where the host allows little, a reliable reader asks for lost fragments at once. -->
      <NackDelay>0ms</NackDelay>
    </Internal>
  </Domain>
</CycloneDDS>
