// Prints every message of a closed file, as Foxglove's indexed reader gives them: node peer.cjs FILE
const { readFileSync } = require("node:fs");
const { McapIndexedReader } = require("@mcap/core");
const { decompress } = require("fzstd");

async function main(path) {
  const file = readFileSync(path);
  const reader = await McapIndexedReader.Initialize({
    readable: {
      size: async () => BigInt(file.length),
      read: async (offset, size) => file.subarray(Number(offset), Number(offset + size)),
    },
    decompressHandlers: { zstd: (packed) => decompress(packed) },
  });
  for await (const message of reader.readMessages()) {
    const topic = reader.channelsById.get(message.channelId).topic;
    console.log(`${topic} ${message.logTime / 1_000_000n} ${Buffer.from(message.data)}`);
  }
}

main(process.argv[2]);
