// An OPC UA server that is not gopcua's: node-opcua with the published Robotics companion model.
// Usage: node server.cjs PKI-FOLDER. It prints "ready PORT" and ends when its input closes.
const { OPCUAServer, OPCUACertificateManager, DataType, makeEUInformation, nodesets, standardUnits } = require("node-opcua");
const path = require("path");

// Added out of order, so that a client which trusts browse order fails.
const axes = [
  ["Axis_10", 2000, standardUnits.millimetre],
  ["Axis_2", -90, standardUnits.degree],
  ["Axis_1", 0.5, makeEUInformation("C81", "rad", "radian")],
];

function addRobot(space) {
  const robotics = space.getNamespaceIndex("http://opcfoundation.org/UA/Robotics/");
  const di = space.getNamespaceIndex("http://opcfoundation.org/UA/DI/");
  const add = (type, browseName, componentOf) =>
    space.findObjectType(type, robotics).instantiate({ browseName, componentOf });
  const system = add("MotionDeviceSystemType", "Cell", space.findNode(`ns=${di};i=5001`));
  const arm = add("MotionDeviceType", "Arm", system.motionDevices);
  for (const [name, value, unit] of axes) {
    const position = add("AxisType", name, arm.axes).parameterSet.actualPosition;
    position.setValueFromSource({ dataType: DataType.Double, value });
    position.engineeringUnits.setValueFromSource({ dataType: DataType.ExtensionObject, value: unit });
  }
}

function addPlainVariables(space) {
  const own = space.getOwnNamespace();
  const add = (name, dataType, value) =>
    own.addVariable({ organizedBy: space.rootFolder.objects, browseName: name, nodeId: "s=" + name, dataType, value: { dataType, value } });
  add("A1", DataType.Float, 45);
  add("Part", DataType.Int16, 3);
  add("Label", DataType.String, "text");
}

(async () => {
  const manager = (name) =>
    new OPCUACertificateManager({ rootFolder: path.join(process.argv[2], name), automaticallyAcceptUnknownCertificate: true });
  const server = new OPCUAServer({
    host: "127.0.0.1",
    hostname: "127.0.0.1",
    port: 0,
    nodeset_filename: [nodesets.standard, nodesets.di, nodesets.ia, nodesets.robotics],
    serverCertificateManager: manager("server"),
    userCertificateManager: manager("users"),
    userManager: { isValidUser: (user, password) => user === "watcher" && password === "open-sesame" },
  });
  await server.initialize();
  addRobot(server.engine.addressSpace);
  addPlainVariables(server.engine.addressSpace);
  await server.start();
  console.log("ready", server.endpoints[0].port);
  process.stdin.on("end", () => process.exit()).resume();
})();
