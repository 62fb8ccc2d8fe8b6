// A searchable transcript. All turns are kept as data, and only the blocks of them near the screen become elements.
"use strict";
{
  const BLOCK = 25;
  const GUESSED_HEIGHT = 90;
  const PREVIEW = { characters: 1200, lines: 12 };
  const MOST_MARKS = 200;
  const SLICE = 12; // milliseconds of searching between two frames
  const NAMES = { system: "System", user: "Prompt", assistant: "Model", call: "Call", result: "Result", event: "Harness", damage: "Damage" };

  let list, query, role, found;
  let turns = [];
  let shown = []; // the numbers of the turns that match the search
  let searched = 0; // how many turns have been searched
  let pattern = null;
  let tries = null;
  let search = 0;
  let batch = null;
  let isLoading = false;
  let isLoaded = false;
  const expanded = new Set();

  window.proctorTurns = (given) => (batch = given);

  async function load() {
    if (isLoading) return;
    isLoading = true;
    try {
      do {
        await loadScript(`turns-${turns.length}.js`);
        const hasRestarted = (tries !== null && batch.tries !== tries) || batch.total < turns.length;
        tries = batch.tries;
        if (hasRestarted) turns = [];
        else turns.push(...batch.rows);
        await (hasRestarted ? restartSearch() : continueSearch());
      } while (turns.length < batch.total);
      if (!isLoaded) {
        isLoaded = true;
        count();
        goToCited();
      }
    } catch {
      found.textContent = "Could not be loaded";
    }
    isLoading = false;
  }

  function restartSearch() {
    pattern = query.value ? new RegExp(query.value.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "gi") : null;
    [shown, searched, search] = [[], 0, search + 1];
    nearing.disconnect();
    list.replaceChildren();
    return continueSearch();
  }

  async function continueSearch() {
    const own = search;
    while (own === search) {
      const until = performance.now() + SLICE;
      for (; searched < turns.length && performance.now() < until; searched++) {
        if (passes(turns[searched])) shown.push(searched);
      }
      addBlocks();
      if (searched === turns.length) return count();
      await pause();
    }
  }

  function passes(turn) {
    if (role.value && !role.value.split(" ").includes(turn.role)) return false;
    return !pattern || turn.text.search(pattern) >= 0 || (turn.tool ?? "").search(pattern) >= 0;
  }

  function count() {
    const all = `${turns.length.toLocaleString("en")} ${turns.length === 1 ? "turn" : "turns"}`;
    const text = pattern || role.value ? `${shown.length.toLocaleString("en")} of ${all}` : all;
    if (isLoaded && found.textContent !== text) found.textContent = text;
  }

  const nearing = new IntersectionObserver(
    (entries) => entries.filter((entry) => entry.isIntersecting && entry.target.isConnected).forEach((entry) => fill(entry.target)),
    { rootMargin: "1200px" },
  );

  function addBlocks() {
    if (list.lastChild?.firstChild) fill(list.lastChild);
    while (list.childElementCount * BLOCK < shown.length) {
      const block = element("div", "block");
      block.dataset.start = list.childElementCount * BLOCK;
      block.style.minHeight = `${GUESSED_HEIGHT * Math.min(BLOCK, shown.length - block.dataset.start)}px`;
      list.append(block);
      if (list.childElementCount === 1) fill(block); // so that the Tab key has somewhere to go
      else nearing.observe(block);
    }
  }

  function fill(block) {
    const start = Number(block.dataset.start);
    block.append(...shown.slice(start + block.childElementCount, start + BLOCK).map(drawTurn));
    block.style.minHeight = "";
    nearing.unobserve(block);
  }

  function drawTurn(number) {
    const turn = turns[number];
    const link = element("a", "", `#${number + 1}`);
    link.href = `#turn=${number + 1}`;
    link.title = `${turn.file}, line ${turn.line}`;
    const side = element("div", "side", element("b", "", NAMES[turn.role]), link);
    if (turn.seconds !== undefined) side.append(element("span", "", clock(turn.seconds)));
    const body = element("div", "body");
    if (turn.tool) body.append(element("code", "tool", ...marked(turn.tool)));
    if (turn.charge) body.prepend(element("span", "charge", charged(turn.charge)));
    body.append(...drawText(number));
    const article = element("article", `turn ${turn.role}`, side, body);
    article.dataset.turn = number + 1;
    return article;
  }

  function drawText(number) {
    const { text } = turns[number];
    const short = preview(text);
    const content = element("div", text.includes("```") ? "text coded" : "text", ...marked(expanded.has(number) ? text : short));
    if (short === text) return [content];
    const button = element("button", "more");
    const label = () => {
      button.textContent = expanded.has(number) ? "Show less" : `Show all ${text.length.toLocaleString("en")} characters`;
      button.ariaExpanded = expanded.has(number);
    };
    button.addEventListener("click", () => {
      if (!expanded.delete(number)) expanded.add(number);
      content.replaceChildren(...marked(expanded.has(number) ? text : short));
      label();
      if (!expanded.has(number)) button.scrollIntoView({ block: "nearest" });
    });
    label();
    return [content, button];
  }

  // The start of a long text; or, if the first match is past that, the part around the match.
  function preview(text) {
    const from = (start) => text.slice(start, start + PREVIEW.characters).split("\n", PREVIEW.lines).join("\n");
    const match = pattern ? text.search(pattern) : -1;
    const isPast = match >= 0 && match + query.value.length > from(0).length;
    const start = isPast ? Math.max(match - 200, text.lastIndexOf("\n", match) + 1) : 0;
    const part = from(start);
    return (start ? "…\n" : "") + part + (text.slice(start + part.length).trim() ? " …" : text.slice(start + part.length));
  }

  function marked(text) {
    const pieces = [];
    let end = 0;
    for (const match of pattern ? text.matchAll(pattern) : []) {
      if (pieces.length > 2 * MOST_MARKS) break;
      pieces.push(text.slice(end, match.index), element("mark", "", match[0]));
      end = match.index + match[0].length;
    }
    return [...pieces, text.slice(end)];
  }

  const clock = (seconds) =>
    [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60, seconds % 60]
      .slice(seconds < 3600 ? 1 : 0)
      .map((part, at) => String(part).padStart(at ? 2 : 1, "0"))
      .join(":");

  const charged = ({ call, tokens: [read, wrote], cost }) =>
    `call ${call} · ${read.toLocaleString("en")} in, ${wrote.toLocaleString("en")} out · ${cost ?? "price unknown"}`;

  // `#turn=12`, or `#at=events.jsonl:40`. A cited line that says nothing new leads to the next that does.
  function cited() {
    const asked = new URLSearchParams(location.hash.slice(1));
    if (asked.has("turn")) return asked.get("turn") - 1;
    const [file, line] = (asked.get("at") ?? "").split(":");
    const next = turns.findIndex((turn) => turn.file === file && turn.line >= Number(line));
    return next >= 0 ? next : turns.findLastIndex((turn) => turn.file === file);
  }

  async function goToCited() {
    const number = cited();
    if (!turns[number]) return;
    if (pattern || role.value) {
      query.value = role.value = "";
      await restartSearch();
    }
    const at = Math.floor(number / BLOCK);
    [at - 1, at, at + 1].map((each) => list.children[each]).filter(Boolean).forEach(fill);
    const article = list.children[at].children[number % BLOCK];
    for (const each of list.querySelectorAll(".turn")) {
      const own = each.dataset.turn - 1;
      // One line of the log can hold several turns, such as a reply's words and its calls.
      const sharesLine = turns[own].file === turns[number].file && turns[own].line === turns[number].line;
      const isCited = own === number || (sharesLine && location.hash.startsWith("#at="));
      each.classList.toggle("cited", isCited);
      if (isCited && !expanded.has(own)) each.querySelector(".more")?.click();
    }
    article.querySelector("a").focus({ preventScroll: true });
    article.scrollIntoView();
  }

  // An attempt that has not begun gets its transcript while the page is open.
  function begin() {
    if (list || !document.getElementById("turns")) return;
    [list, query, role, found] = ["turns", "query", "role", "found"].map((id) => document.getElementById(id));
    const section = list.parentElement;
    const searchFromTheTop = () => {
      restartSearch();
      if (section.getBoundingClientRect().top < 0) section.scrollIntoView();
    };
    query.addEventListener("input", searchFromTheTop);
    role.addEventListener("change", searchFromTheTop);
    query.form.addEventListener("submit", (event) => event.preventDefault());
    restartSearch();
    load();
  }

  addEventListener("hashchange", goToCited);
  addEventListener("click", ({ target }) => target.href === location.href && goToCited());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || !query || event.target === query || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    query.focus();
  });
  addEventListener("proctor:renewed", begin);
  addEventListener("proctor:tick", () => list && load());
  begin();
}
