// Prints the command that a host starts: the arguments are the bundle's folder, the platform and the settings as JSON.
import { readFileSync } from "node:fs";
import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";

/** @type {string[]} */
const [extensionPath, platform, settings] = process.argv.slice(1);
Object.defineProperty(process, "platform", { value: platform });

/** @type {import("@anthropic-ai/mcpb").McpbManifestAny} */
const manifest = JSON.parse(readFileSync(`${extensionPath}/manifest.json`, "utf8"));
const userConfig = /** @type {Record<string, string | boolean>} */ (JSON.parse(settings));
console.log(JSON.stringify(await getMcpConfigForManifest({ manifest, extensionPath, userConfig, systemDirs: {}, pathSeparator: "/" })));
