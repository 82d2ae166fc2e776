// Prints what Mermaid reads in the diagram on stdin. Run it where mermaid is installed.
import { readFileSync } from "node:fs";
import mermaid from "mermaid";

const text = readFileSync(0, "utf8");
await mermaid.parse(text);
const { db } = await mermaid.mermaidAPI.getDiagramFromText(text);
console.log(JSON.stringify({ nodes: db.getVertices().size, arrows: db.getEdges().length }));
