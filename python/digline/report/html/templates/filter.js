"use strict";
// Filters a report's cards. The form's index has the cases and the text that did not fit the page.
(() => {
  const form = document.getElementById("filter");
  const found = document.getElementById("found");
  const atOnce = Number(form.dataset.atOnce);
  const MOST_BRIEFS = 500;
  const plain = (text) => text.toLowerCase().replace(/\s{2,}|[^\S ]/g, " ");
  const chosen = (name) => form.elements[name]?.selectedOptions[0].dataset.n;
  let sections;

  async function inflated(base64) {
    const binary = atob(base64);
    const bytes = new Uint8Array(binary.length).map((_, at) => binary.charCodeAt(at));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new Response(stream).json();
  }

  function brief(checks, [id, title, ...texts]) {
    const card = document.getElementById("brief").content.firstElementChild.cloneNode(true);
    card.querySelector(".case").textContent = id;
    card.querySelector(".title").textContent = title;
    const names = checks.map((n) => form.elements.check.options[n + 1].text);
    card.querySelector(".check").textContent = names.join(", ");
    card.querySelectorAll("pre").forEach((slot, at) => {
      slot.textContent = texts[at];
      slot.closest("dl, div").hidden = !texts[at];
    });
    return card;
  }

  function entriesOf(element, listed) {
    const cards = [...element.querySelectorAll(".card")];
    const shown = cards.map((card, at) => {
      const texts = [...card.querySelectorAll(".case, .title, pre, .reason")];
      const text = [...texts.map((one) => one.textContent), ...(listed[at]?.slice(2) ?? [])];
      const { group, checks } = card.dataset;
      return { card, group, checks: checks.split(" "), text: plain(text.join("\n")) };
    });
    const others = listed.slice(cards.length).map(([group, checks, ...texts]) => ({
      make: () => brief(checks, texts),
      group: String(group),
      checks: checks.map(String),
      text: plain(texts.join("\n")),
    }));
    return [...shown, ...others];
  }

  async function load() {
    const index = form.dataset.index ? await inflated(form.dataset.index) : {};
    return [...document.querySelectorAll(".cases")].map((element) => ({
      element,
      cards: element.querySelectorAll(".card").length,
      total: element.querySelector(".total").textContent,
      open: element.open,
      entries: entriesOf(element, index[element.id] ?? []),
    }));
  }

  function show({ element, cards, total, open, entries }, wanted) {
    const matches = wanted ? entries.filter(wanted) : entries.slice(0, cards);
    const shown = matches.slice(0, cards + MOST_BRIEFS).map((one) => (one.card ??= one.make()));
    const rest = element.querySelector(".rest");
    element.querySelector(":scope > div").replaceChildren(...shown.slice(0, atOnce));
    rest?.lastElementChild.replaceChildren(...shown.slice(atOnce));
    if (rest) rest.hidden = shown.length <= atOnce;
    element.querySelector(".total").textContent = wanted ? `${matches.length} / ${total}` : total;
    element.hidden = !!wanted && !matches.length;
    element.open = open || !!wanted;
    const extent = element.querySelector(".extent");
    const isWhole = entries.length === parseInt(total) && shown.length === matches.length;
    if (extent) extent.hidden = !!wanted && isWhole;
    return matches.length;
  }

  async function apply() {
    const all = await (sections ??= load());
    const [check, group] = [chosen("check"), chosen("group")];
    const text = plain(form.elements.text.value).trim();
    const wanted = (one) =>
      (!check || one.checks.includes(check)) && (!group || one.group === group) && one.text.includes(text);
    const narrows = check || group || text;
    const counts = all.map((section) => show(section, narrows && wanted));
    found.querySelector("output").value = counts.reduce((sum, count) => sum + count, 0);
    found.hidden = !narrows;
  }

  form.addEventListener("input", apply);
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
})();
