// For Node.js: `node compile.js PYODIDE FOLDER`. In the browser's own Python, it loads the lab from
// the archives in FOLDER, and writes the bytecode of each module that this took to compiled.zip.

const { readFileSync, writeFileSync } = require("node:fs");
const [pyodide, folder] = process.argv.slice(2);

require(pyodide).loadPyodide().then((python) => {
  const extractDir = python.runPython("import site; site.getsitepackages()[0]");
  for (const name of ["wheels", "package"]) {
    python.unpackArchive(new Uint8Array(readFileSync(`${folder}/${name}`)), "zip", { extractDir });
  }
  python.pyimport("autograd_lite.lab.worker.bytecode").write("/compiled.zip");
  writeFileSync(`${folder}/compiled.zip`, python.FS.readFile("/compiled.zip"));
});
