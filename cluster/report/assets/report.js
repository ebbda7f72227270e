// Text from the corpus and the KB only ever becomes text nodes.
const byId = (id) => document.getElementById(id);
const colour = (cluster) => `hsl(${(cluster * 137.5) % 360} 65% ${42 + (cluster % 3) * 8}%)`;

function add(parent, tag, attributes = {}, text = "") {
  const node = document.createElementNS(parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(text);
  return parent.appendChild(node);
}

function drawMap(nodes, choose) {
  const svg = byId("map"), dots = add(svg, "g"), labels = add(svg, "g");
  let view = { x: -30, y: -30, size: 1060 }, dragged = false;
  const circles = nodes.map((node) => {
    const circle = add(dots, "circle", { cx: node.x * 1000, cy: node.y * 1000, fill: colour(node.cluster) });
    add(circle, "title", {}, `${node.name}: ${node.description}`);
    circle.onclick = () => dragged || choose(node.cluster);
    return circle;
  });
  function redraw() {
    svg.setAttribute("viewBox", `${view.x} ${view.y} ${view.size} ${view.size}`);
    const pixel = view.size / Math.min(svg.clientWidth, svg.clientHeight), taken = new Set();
    labels.replaceChildren();
    nodes.forEach((node, at) => {
      circles[at].setAttribute("r", 3.2 * pixel);
      const x = node.x * 1000, y = node.y * 1000, cell = `${Math.round(x / pixel / 130)} ${Math.round(y / pixel / 45)}`;
      const near = Math.abs(x - view.x - view.size / 2) < view.size && Math.abs(y - view.y - view.size / 2) < view.size;
      if (!near || taken.has(cell) || circles[at].classList.contains("faded")) return;
      taken.add(cell);
      add(labels, "text", { x: x + 5 * pixel, y: y + 4 * pixel, style: `font-size:${11 * pixel}px;stroke-width:${3 * pixel}` }, node.name);
    });
  }
  const pointed = (event) => new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    const at = pointed(event), factor = event.deltaY > 0 ? 1.25 : 0.8;
    view = { x: at.x - (at.x - view.x) * factor, y: at.y - (at.y - view.y) * factor, size: view.size * factor };
    redraw();
  }, { passive: false });
  svg.onpointerdown = () => { dragged = false; };
  svg.onpointermove = (event) => {
    if (!event.buttons || !(event.movementX || event.movementY)) return;
    const scale = svg.getScreenCTM().a;
    view.x -= event.movementX / scale;
    view.y -= event.movementY / scale;
    dragged = true;
    redraw();
  };
  return (isLit) => {
    nodes.forEach((node, at) => circles[at].classList.toggle("faded", !isLit(node)));
    redraw();
  };
}

function drawCluster(data, cluster) {
  byId("chosen").textContent = `Cluster ${cluster.id}: ${cluster.descriptions[0] ?? ""}`;
  const table = byId("members"), svg = byId("graph"), places = new Map();
  table.replaceChildren();
  svg.replaceChildren();
  cluster.nodes.forEach((node, at) => {
    const row = add(table, "tr"), cell = add(row, "td");
    add(cell, "b", {}, node.name);
    add(cell, "div", { class: "soft" }, [node.entity, node.description, `${node.mentions}×`].filter(Boolean).join(" · "));
    add(row, "td", {}, node.sentence);
    const angle = (2 * Math.PI * (at + 0.25)) / cluster.nodes.length;
    places.set(node, { x: 260 + 130 * Math.cos(angle), y: 220 + 195 * Math.sin(angle) });
  });
  for (const [source, target, weight] of data.edges) {
    const [a, b] = [places.get(data.nodes[source]), places.get(data.nodes[target])];
    if (a && b) add(add(svg, "line", { x1: a.x, y1: a.y, x2: b.x, y2: b.y, stroke: "gray", opacity: 0.6, "stroke-width": 0.4 + 2 * Math.max(weight, 0) }), "title", {}, weight);
  }
  for (const [node, { x, y }] of places) {
    add(svg, "circle", { cx: x, cy: y, r: 5, fill: colour(cluster.id) });
    add(svg, "text", { x: x + (x < 260 ? -8 : 8), y: y + 4, "text-anchor": x < 260 ? "end" : "start" }, node.name.slice(0, 22));
  }
}

function drawTree(tree, clusters, choose) {
  const svg = byId("tree"), highest = Math.max(1e-6, ...tree.lines.flat().map(([height]) => height));
  svg.setAttribute("viewBox", `0 0 760 ${tree.leaves.length * 15 + 5}`);
  for (const line of tree.lines) {
    const points = line.map(([height, place]) => `${330 - (320 * height) / highest},${place * 15}`).join(" ");
    add(svg, "polyline", { points, fill: "none", stroke: "gray" });
  }
  tree.leaves.forEach((id, at) => {
    const text = `${id}  ${clusters.get(id).descriptions[0] ?? ""}`.slice(0, 75);
    add(svg, "text", { x: 336, y: at * 15 + 11, cursor: "pointer" }, text).onclick = () => choose(id);
  });
}

function drawCounts(svg, pairs) {
  const last = Math.min(30, pairs.at(-1)[0]), counts = Array(last + 1).fill(0), width = 510 / counts.length;
  for (const [value, count] of pairs) counts[Math.min(value, last)] += count;
  const tallest = Math.max(...counts);
  counts.forEach((count, value) => {
    const height = (200 * count) / tallest, x = 5 + value * width, name = value < pairs.at(-1)[0] && value === last ? `${value}+` : value;
    add(add(svg, "rect", { x, y: 220 - height, width: width * 0.85, height, fill: "var(--accent)" }), "title", {}, `${name}: ${count}`);
    if (last < 16 || value % 5 === 0) add(svg, "text", { x: x + width * 0.42, y: 235, "text-anchor": "middle" }, name);
    if (count === tallest) add(svg, "text", { x: x + width * 0.42, y: 14, "text-anchor": "middle" }, count.toLocaleString("en"));
  });
}

addEventListener("DOMContentLoaded", () => {
  const data = JSON.parse(byId("data").textContent);
  const clusters = new Map(data.clusters.map((cluster) => [cluster.id, { ...cluster, nodes: [] }]));
  for (const node of data.nodes) clusters.get(node.cluster).nodes.push(node);
  byId("title").textContent = document.title = data.title;
  const part = data.nodes.length < data.summary.nodes ? `. Shown: ${data.nodes.length.toLocaleString("en")} nodes of the largest clusters` : "";
  byId("summary").textContent = Object.entries(data.summary).map(([what, n]) => `${n.toLocaleString("en")} ${what}`).join(", ") + part;

  function choose(id) {
    for (const cluster of clusters.values()) cluster.button.ariaCurrent = cluster.id === id;
    drawCluster(data, clusters.get(id));
  }
  const light = drawMap(data.nodes, choose);
  for (const cluster of clusters.values()) {
    const names = cluster.nodes.map((node) => node.name).join(", ");
    cluster.words = [names, ...cluster.descriptions, ...cluster.nodes.map((node) => node.description)].join(" ").toLowerCase();
    cluster.button = add(byId("list"), "button");
    add(cluster.button, "span", { style: `color:${colour(cluster.id)}` }, "● ");
    cluster.button.append(`${cluster.descriptions[0] ?? ""} (${cluster.size})`);
    add(cluster.button, "small", {}, names);
    cluster.button.onclick = () => choose(cluster.id);
  }
  byId("search").oninput = () => {
    const query = byId("search").value.trim().toLowerCase(), matches = (cluster) => cluster.words.includes(query);
    for (const cluster of clusters.values()) cluster.button.style.display = matches(cluster) ? "" : "none";
    light((node) => matches(clusters.get(node.cluster)));
  };
  byId("search").oninput();
  choose(data.clusters[0].id);
  if (data.tree) drawTree(data.tree, clusters, choose);
  drawCounts(byId("sizes"), data.sizes);
  drawCounts(byId("degrees"), data.degrees);
});
