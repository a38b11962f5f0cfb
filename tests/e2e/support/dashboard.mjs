// Opens each page of the dashboard in Chromium, narrow and wide, and prints what it found as JSON.
// Usage: dashboard.mjs PLAYWRIGHT CHROMIUM ADDRESS PASSWORD SCREENSHOT_PREFIX

import { createRequire } from "node:module";
import process from "node:process";

const [playwright, executablePath, address, password, screenshots] = process.argv.slice(2);
const { chromium } = createRequire(import.meta.url)(playwright);
const args = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];
const browser = await chromium.launch({ executablePath, args });
const context = await browser.newContext({ httpCredentials: { username: "anyone", password } });
const page = await context.newPage();
const found = { pages: {}, problems: [], retried: false };
page.on("dialog", (dialog) => found.problems.push(`a script ran: ${dialog.message()}`) && dialog.dismiss());
page.on("console", (message) => message.location().url.endsWith("favicon.ico") || found.problems.push(message.text()));

async function look(name) {
  for (const width of [375, 1280]) {
    await page.setViewportSize({ width, height: 700 });
    if ((await page.locator("html").evaluate((html) => html.scrollWidth)) > width) {
      found.problems.push(`${name} is wider than ${width} pixels`);
    }
    await page.screenshot({ path: `${screenshots}-${name}-${width}.png`, fullPage: true });
  }
  if ((await page.locator("script, img, iframe").count()) > 0) {
    found.problems.push(`${name} has markup that came from a text`);
  }
  const heights = await page.locator(".columns i").evaluateAll((bars) => bars.map((bar) => bar.offsetHeight));
  found.pages[name] = { text: await page.locator("body").innerText(), bars: heights.filter(Boolean).length };
}

await page.goto(`http://${address}/`);
for (const name of ["Overview", "Findings", "Queue", "Reviews"]) {
  await page.getByRole("link", { name, exact: true }).click();
  await page.getByRole("heading", { name, exact: true }).waitFor();
  await look(name.toLowerCase());
}
const report = page.getByRole("link", { name: "Open" });
if ((await report.count()) > 0) {
  await report.first().click();
  await page.waitForURL("**/runs/*");
  await look("report");
}
await page.goto(`http://${address}/queue`);
const retry = page.getByRole("button", { name: "Retry" });
if ((await retry.count()) > 0) {
  const [response] = await Promise.all([page.waitForResponse("**/retry"), retry.first().click()]);
  found.retried = response.status() === 303;
}
await browser.close();
process.stdout.write(JSON.stringify(found));
