// Text from the user and the KB only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const percent = (share) => `${Math.round(100 * share)}%`;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

async function ask(path, body) {
  const response = await fetch(path, body === undefined ? {} : { method: "POST", body });
  if (!response.ok) throw new Error((await response.json()).detail);
  return response;
}

function reporting(status, work) {
  return async () => {
    status.classList.remove("error");
    try {
      await work();
    } catch (error) {
      status.textContent = error.message;
      status.classList.add("error");
    }
  };
}

function addCandidate(table, candidate, note) {
  const row = add(table, "tr"), cell = add(row, "td");
  add(cell, "b", candidate.label);
  cell.append(" ");
  const isItem = /^Q\d+$/.test(candidate.id), id = add(cell, isItem ? "a" : "span", candidate.id);
  if (isItem) Object.assign(id, { href: `https://www.wikidata.org/wiki/${candidate.id}`, rel: "noreferrer" });
  add(cell, "div", candidate.description ?? "", "soft");
  if (candidate.reasons) add(cell, "small", candidate.reasons.join(" "), "soft");
  add(row, "td", note);
}

byId("name").oninput = reporting(byId("name-status"), async () => {
  const name = byId("name").value, query = `?name=${encodeURIComponent(name)}`;
  const found = name.trim() && (await (await ask(`lookup${query}`)).json());
  const listed = !found ? [] : found.count ? found.candidates : await (await ask(`suggest${query}`)).json();
  if (name !== byId("name").value) return;
  byId("name-status").textContent = found ? `${found.status}: ${found.reason}${!found.count && listed.length ? ". Perhaps:" : ""}` : "";
  byId("bearers").replaceChildren();
  for (const candidate of listed) addCandidate(byId("bearers"), candidate, candidate.matched_by.replaceAll("_", " "));
});

function showMention(mention, button) {
  for (const other of byId("marked").children) other.ariaPressed = other === button;
  const details = byId("details");
  details.replaceChildren();
  add(details, "p", mention.entity ? `${mention.text} is ${mention.label} (${percent(mention.confidence)} sure).` : `${mention.text} is not linked.`);
  if (mention.guess) add(details, "p", `A guess, from similar names: ${mention.guess}`, "soft");
  const table = add(details, "table");
  for (const candidate of mention.candidates) addCandidate(table, candidate, percent(candidate.confidence));
}

byId("link").onclick = reporting(byId("text-status"), async () => {
  const text = byId("text").value, characters = [...text]; // offsets count code points
  byId("text-status").textContent = "Linking…";
  const { mentions } = await (await ask("link", JSON.stringify({ text, explain: true }))).json();
  const marked = byId("marked");
  let done = 0;
  marked.replaceChildren();
  byId("details").replaceChildren();
  mentions.forEach((mention) => {
    marked.append(characters.slice(done, mention.start).join(""));
    const button = add(marked, "button", mention.text, mention.entity ? "" : "unlinked");
    button.onclick = button.onfocus = () => showMention(mention, button);
    done = mention.end;
  });
  marked.append(characters.slice(done).join(""));
  marked.firstElementChild?.click();
  byId("text-status").textContent = `${mentions.length} mention${mentions.length === 1 ? "" : "s"}`;
});
byId("text").onkeydown = (event) => { if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) byId("link").click(); };

const chosenSheet = () => (byId("sheet").value ? { sheet: byId("sheet").value } : {});

byId("file").onchange = () => {
  byId("sheet").replaceChildren();
  byId("sheets").hidden = true;
  return byId("sheet").onchange();
};

byId("sheet").onchange = reporting(byId("file-status"), async () => {
  byId("choice").hidden = true;
  if (!byId("file").files.length) return;
  const { columns, rows, sheet, sheets } = await (await ask(`table?${new URLSearchParams(chosenSheet())}`, byId("file").files[0])).json();
  if (sheets.length > 1) {
    byId("sheet").replaceChildren(...sheets.map((name) => new Option(name, name, false, name === sheet)));
    byId("sheets").hidden = false;
  }
  byId("column").replaceChildren(...columns.map((name, at) => new Option(name || `column ${at + 1}`, at)));
  byId("column").selectedIndex = Math.max(0, columns.findIndex((name) => /name/i.test(name)));
  byId("choice").hidden = false;
  byId("file-status").textContent = `${rows} rows. Each gets its likeliest entity or none, with a confidence and candidates.`;
});

byId("download").onclick = reporting(byId("file-status"), async () => {
  const file = byId("file").files[0], query = new URLSearchParams({ column: byId("column").value, ...chosenSheet() });
  const table = await (await ask(`table?${query}`, file)).blob();
  Object.assign(document.createElement("a"), { href: URL.createObjectURL(table), download: `${file.name.replace(/\.\w+$/, "")}-with-ids.csv` }).click();
});
