"use strict";
// Node's HTTP clients take no proxy. This leads the sockets that they open, and no others, to ours.
// Such a socket starts with one line that names its origin, and speaks no TLS: the proxy does that further on.

const channels = require("node:diagnostics_channel");
const [http, https, http2, net, tls] = ["http", "https", "http2", "net", "tls"].map((name) => require(`node:${name}`));

if (process.env.PYTEST_REPLAY_CHILD) {
  const [port, credential] = JSON.parse(process.env.PYTEST_REPLAY_CHILD);
  const connect = net.connect;
  let isHttp = false; // whether the next socket is an HTTP client's

  const through = (scheme, host, upstream) => {
    const socket = connect({ host: "127.0.0.1", port, noDelay: true });
    socket.write(`ORIGIN ${credential} ${scheme}://${net.isIPv6(host) ? `[${host}]` : host}:${upstream}\n`);
    if (scheme === "https") {
      Object.assign(socket, { encrypted: true, authorized: true, alpnProtocol: false, getSession() {} });
      socket.once("connect", () => socket.emit("secureConnect"));
    }
    return socket;
  };

  // Not one that is on its way to the proxy already, or within a tunnel, or to a socket's file.
  const leadsOut = (options) =>
    typeof options === "object" && options.port && Number(options.port) !== port && !options.socket && !options.socketPath;

  const diverted = (scheme, original, isWanted) =>
    function (options, ...more) {
      if (!isWanted() || !leadsOut(options)) return original.call(this, options, ...more);
      return through(scheme, options.host || options.hostname || "localhost", options.port);
    };

  for (const [scheme, { Agent }] of Object.entries({ http, https })) {
    Agent.prototype.createConnection = diverted(scheme, Agent.prototype.createConnection, () => true);
  }

  // undici, which is behind fetch, says so just before it connects.
  const wasHttp = () => [isHttp, (isHttp = false)][0];
  channels.subscribe("undici:client:beforeConnect", () => (isHttp = true));
  net.connect = diverted("http", net.connect, wasHttp);
  tls.connect = diverted("https", tls.connect, wasHttp);

  const connectHttp2 = http2.connect;
  http2.connect = (authority, options, listener) => {
    if (typeof options === "function") [options, listener] = [{}, options];
    const url = new URL(authority);
    const scheme = url.protocol.slice(0, -1);
    const createConnection = () => {
      const socket = through(scheme, url.hostname, url.port || (scheme === "https" ? 443 : 80));
      return Object.assign(socket, { alpnProtocol: "h2" });
    };
    return connectHttp2(authority, Number(url.port) === port ? options : { createConnection, ...options }, listener);
  };

  // A child that is given an environment of its own still belongs to the run.
  const isOurs = ([name, value]) => /^PYTEST_REPLAY_|_proxy$/i.test(name) || /pytest[_-]replay[/-]/.test(value);
  const ours = Object.entries(process.env).filter(isOurs);
  const children = require("node:child_process");
  const withOurs = (given) => (given?.env ? { ...given, env: { ...Object.fromEntries(ours), ...given.env } } : given);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    const original = children[name];
    children[name] = (...given) => original(...given.map(withOurs));
  }
  const { prototype } = children.ChildProcess;
  const spawn = prototype.spawn;
  prototype.spawn = function (options) {
    const lacking = ours.filter(([name]) => !options.envPairs?.some((pair) => pair.startsWith(`${name}=`)));
    options.envPairs?.push(...lacking.map(([name, value]) => `${name}=${value}`));
    return spawn.call(this, options);
  };

  require("node:module").syncBuiltinESMExports();
}
