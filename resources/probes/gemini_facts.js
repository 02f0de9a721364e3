// What Gemini CLI has no command for, as JSON. Wherever Gemini runs there is Node.
// Arguments: a session's id, and the bytes of each of its transcripts that are already read.
const fs = require("fs"), path = require("path"), env = process.env;
const [session = "", known = "{}"] = process.argv.slice(2);
const attempt = (f) => { try { return f(); } catch { return undefined; } };
const text = (...parts) => fs.readFileSync(path.join(...parts), "utf8").replace(/^\uFEFF/, "");
const json = (...parts) => attempt(() => JSON.parse(text(...parts)));
const list = (at) => attempt(() => fs.readdirSync(at).sort().map((f) => path.join(at, f))) ?? [];

const home = env.GEMINI_CLI_HOME || require("os").homedir(), own = path.join(home, ".gemini");
const user = json(own, "settings.json"), here = json(".gemini", "settings.json");
const saved = attempt(() => require("util").parseEnv(text(own, ".env"))) ?? {};
const mayHaveKey = [path.join(own, ".env"), path.join(home, ".env")].some(fs.existsSync);
const unreadable = !user && fs.existsSync(path.join(own, "settings.json"));
const chosen = user?.security?.auth?.selectedType || env.GOOGLE_GEMINI_BASE_URL;

const folder = process.platform === "win32" ? process.cwd().toLowerCase() : process.cwd();
const project = json(own, "projects.json")?.projects?.[folder];
const chats = session && project ? path.join(own, "tmp", project, "chats") : "";
const transcripts = list(chats).filter((f) => f.endsWith(`-${session.slice(0, 8)}.jsonl`));
const offsets = JSON.parse(known), requests = [];
for (const file of [...transcripts, ...(chats ? list(path.join(chats, session)) : [])]) {
  const name = path.basename(file), whole = attempt(() => fs.readFileSync(file)) ?? Buffer.of();
  const start = offsets[name] <= whole.length ? offsets[name] : 0;
  offsets[name] = whole.lastIndexOf(10) + 1;
  for (const line of whole.subarray(start, offsets[name]).toString().split("\n")) {
    const { type, id, model, tokens, toolCalls } = attempt(() => JSON.parse(line)) ?? {};
    const todos = toolCalls?.findLast((call) => call.name === "write_todos")?.args?.todos;
    if (type === "gemini") requests.push({ id, model, tokens, todos, own: transcripts.includes(file) });
  }
}

console.log(JSON.stringify({
  key: Boolean(env.GEMINI_API_KEY || saved.GEMINI_API_KEY),
  method: Boolean(chosen || mayHaveKey || unreadable),
  env: Object.fromEntries(Object.entries(saved).filter(([name]) => !(name in env))),
  bare: ![".gemini", ".agents", ".env"].some(fs.existsSync),
  threshold: here?.model?.compressionThreshold ?? user?.model?.compressionThreshold,
  outputLimits: [...JSON.stringify([user?.modelConfigs, here?.modelConfigs])
    .matchAll(/"maxOutputTokens":(\d+)/g)].map((found) => Number(found[1])),
  transcript: transcripts[0],
  offsets,
  requests,
}));
