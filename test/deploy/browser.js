import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';

/** A page in the Chromium on PATH. The test fails on a script error, a breach of the policy, or an outside request. */
export async function browse(address, options = {}) {
  const browser = await chromium.launch({
    executablePath: execFileSync('sh', ['-c', 'command -v chromium || ! echo "Install chromium first." >&2'])
      .toString()
      .trim(),
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
  const page = await browser.newPage({ viewport: { width: 1200, height: 860 }, ...options });
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('request', (request) => request.url().startsWith(address) || faults.push(request.url()));
  // Refusals and outages are played on purpose.
  page.on('console', (it) => it.type() === 'error' && !/^Failed to load/.test(it.text()) && faults.push(it.text()));
  onTestFinished(async () => {
    await browser.close();
    expect(faults).toEqual([]);
  });
  await page.goto(address);

  const main = page.getByRole('main');
  return Object.assign(page, {
    sees: (text) => expect.poll(() => main.innerText()).toMatch(text),
    hears: (text) => expect.poll(() => page.getByRole('status').innerText()).toMatch(text),
    button: (name) => page.getByRole('button', { name, exact: true }),
    tab: (name) => page.getByRole('navigation', { name: 'Views' }).getByRole('link', { name }).click(),
    focused: () => page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent),
    /** Returns once the page has drawn a later answer. */
    async refreshed() {
      const updated = () => page.getByText(/^Updated/).innerText();
      await expect.poll(updated).not.toBe(await updated());
    },
  });
}
