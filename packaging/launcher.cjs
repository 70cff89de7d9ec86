#!/usr/bin/env node
// The npm package's command: starts the binary for this machine, which is in a package of its own.
// `wrap` writes a copy of that binary into configs, so no client ever goes through this script.
const { spawn } = require("node:child_process");

const platformPackage = `${require("./package.json").name}-${process.platform}-${process.arch}`;
const isWindows = process.platform === "win32";

function findBinary() {
  try {
    return require.resolve(`${platformPackage}/arcaeon-adapter${isWindows ? ".exe" : ""}`);
  } catch {
    console.error(`arcaeon-adapter: the package ${platformPackage} is missing; install it beside this one`);
    process.exit(127);
  }
}

const binary = findBinary();
const words = process.argv.slice(2);
if (process.execve && !isWindows) process.execve(binary, [binary, ...words], process.env);

// An older Node cannot replace itself. It stays, passes signals on, and ends as the binary did.
const child = spawn(binary, words, { stdio: "inherit" });
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  // A Windows console tells the binary itself, and `kill` there would end it at once.
  process.on(signal, () => isWindows || child.kill(signal));
}
child.on("error", (error) => {
  console.error(`arcaeon-adapter: cannot start ${binary}: ${error.message}; install ${platformPackage} again`);
  process.exit(126);
});
child.on("exit", (code, signal) => {
  process.exitCode = code ?? 1;
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
});
