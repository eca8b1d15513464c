// @ts-check
// Drives the official Node.js SDK. The protocol is in ../protocol/protocol.go.
'use strict';

const { Console } = require('node:console');
const readline = require('node:readline');
const { DataClient, NacosNamingClient } = require('nacos');

const GROUP = 'DEFAULT_GROUP';
const { DRIVER_SERVERS: servers = '', DRIVER_USERNAME: username, DRIVER_PASSWORD: password } = process.env;

const logger = new Console(process.stderr);
// NacosConfigClient wraps DataClient so that all processes of a machine share the
// first one's, whatever their own settings. Parallel tests must not.
const configs = new DataClient({ serverAddr: servers, cacheDir: process.cwd(), username, password });
const naming = new NacosNamingClient({ serverList: servers, logger, username, password });

/** @param {string[]} words */
function say(...words) {
  process.stdout.write(words.join(' ') + '\n');
}

/** @type {Record<string, (...args: string[]) => Promise<string | void>>} */
const commands = {
  async publish(dataId, content) {
    if (!(await configs.publishSingle(dataId, GROUP, content))) {
      throw new Error('the SDK returned false');
    }
  },
  get: (dataId) => configs.getConfig(dataId, GROUP),
  async listen(dataId) {
    configs.subscribe({ dataId, group: GROUP }, (/** @type {?string} */ content) => say('config', dataId, content ?? ''));
  },
  register: (service, ip, port) => naming.registerInstance(service, { ip, port: Number(port) }),
  deregister: (service, ip, port) => naming.deregisterInstance(service, { ip, port: Number(port) }),
  async subscribe(service) {
    naming.subscribe(service, (/** @type {{ip: string, port: number, healthy: boolean}[]} */ hosts) =>
      say('instances', service, ...hosts.filter((h) => h.healthy).map((h) => `${h.ip}:${h.port}`)),
    );
  },
};

async function main() {
  await naming.ready();
  say('ready');
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [command, ...args] = line.split(' ');
    try {
      say('ok', (await commands[command](...args)) ?? '');
    } catch (error) {
      say('error', JSON.stringify(String(error)));
    }
  }
  process.exit(0);
}

main();
