// Prints what Mermaid draws of the diagram on stdin. Run it where mermaid is installed.
import { readFileSync } from "node:fs";
import mermaid from "mermaid";

const text = readFileSync(0, "utf8");
await mermaid.parse(text);
const { svg } = await mermaid.render("diagram", text);
/** @type {(name: string) => number} */
const count = (name) => svg.match(new RegExp(`<g [^>]*class="${name} `, "g"))?.length ?? 0;
console.log(JSON.stringify({ nodes: count("node"), arrows: count("edge") }));
