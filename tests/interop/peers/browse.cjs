// Opens a report in Chromium, uses it by keyboard, and prints what it saw. Takes the browser's path and the page's.
const { chromium } = require("playwright-core");

async function main(executablePath, path) {
  const browser = await chromium.launch({ executablePath, args: ["--disable-background-networking"] });
  const page = await browser.newPage();
  const seen = { trouble: [] };
  page.on("dialog", (dialog) => seen.trouble.push(dialog.message()) && dialog.dismiss());
  page.on("pageerror", (error) => seen.trouble.push(error.message));
  page.on("console", (message) => seen.trouble.push(message.text()));
  page.on("request", (request) => request.isNavigationRequest() || seen.trouble.push(request.url()));
  await page.goto(`file://${path}`);
  const tools = () => page.locator("#rows tr:visible td:nth-child(4) code").allTextContents();
  const background = () => page.evaluate(() => document.defaultView.getComputedStyle(document.body).backgroundColor);

  seen.verdict = await page.locator("h1").textContent();
  seen.all = await tools();
  for (let tabs = 0; tabs < 40 && !(await page.evaluate(() => document.activeElement.id === "words")); tabs++) {
    await page.keyboard.press("Tab");
  }
  await page.keyboard.type("SCRIPT");
  seen.byWords = await tools();
  await page.keyboard.press("Control+A");
  await page.keyboard.press("Backspace");
  await page.keyboard.press("Tab");
  await page.keyboard.type("unanswered");
  seen.byStatus = await tools();

  seen.backgrounds = [];
  for (const [media, colorScheme] of [["screen", "light"], ["screen", "dark"], ["print", "dark"]]) {
    await page.emulateMedia({ media, colorScheme });
    seen.backgrounds.push(await background());
  }
  await page.emulateMedia({ media: "screen" });
  await page.setViewportSize({ width: 375, height: 700 });
  seen.width = await page.evaluate(() => document.documentElement.scrollWidth);
  await browser.close();
  console.log(JSON.stringify(seen));
}

main(...process.argv.slice(2));
