// Asks a model one question, as a small program on a JavaScript SDK would. Usage: ask.cjs SDK
// Like a Next.js project, it first loads .env.local.

require("dotenv").config({ path: ".env.local", quiet: true });

const [sdk, provider] = process.argv[2].split(":");
const messages = [{ role: "user", content: "Hello." }];

if (sdk === "ai") {
  require("ai").generateText({ model: require(`@ai-sdk/${provider}`)[provider]("m"), messages });
} else {
  const { AzureOpenAI, OpenAI } = require("openai");
  const client = sdk === "azure" ? new AzureOpenAI({ apiVersion: "2024-10-21" }) : new OpenAI();
  client.chat.completions.create({ model: "m", messages });
}
