// Makes tool calls with an official TypeScript client, and prints what came back as JSON.
// The plan is {sdk: "1" | "2", pin, url | command, calls: [{name, arguments}]}. The user accepts every question.
const plan = JSON.parse(process.argv[2]);
const info = { name: "test", version: "1" };
const options = { capabilities: { elicitation: {} } };
const questions = [];
const accept = async (request) => {
  questions.push(request.params.message);
  return { action: "accept", content: {} };
};

let client, Http, Stdio;
if (plan.sdk === "1") {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { ElicitRequestSchema } = await import("@modelcontextprotocol/sdk/types.js");
  ({ StreamableHTTPClientTransport: Http } = await import("@modelcontextprotocol/sdk/client/streamableHttp.js"));
  ({ StdioClientTransport: Stdio } = await import("@modelcontextprotocol/sdk/client/stdio.js"));
  client = new Client(info, options);
  client.setRequestHandler(ElicitRequestSchema, accept);
} else {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  ({ StdioClientTransport: Stdio } = await import("@modelcontextprotocol/client/stdio"));
  Http = StreamableHTTPClientTransport;
  client = new Client(info, { ...options, versionNegotiation: { mode: plan.pin ? { pin: plan.pin } : "auto" } });
  client.setRequestHandler("elicitation/create", accept);
}

const [command, ...args] = plan.command ?? [];
await client.connect(plan.url ? new Http(new URL(plan.url)) : new Stdio({ command, args, env: process.env }));
const { tools } = await client.listTools();
const results = [];
for (const call of plan.calls) {
  const result = await client.callTool(call);
  results.push({ text: result.content[0].text, isError: result.isError ?? false });
}
await client.close();
console.log(JSON.stringify({ tools: tools.length, questions, results }));
