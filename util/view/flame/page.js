// Connects the controls, the graph and the table. Names reach the page only as text nodes.

const TABLE_ROWS = 100;
const LISTED_CHOICES = 1000;
const KIND_TITLES = { user: "user", kernel: "kernel", inlined: "inlined", jit: "JIT", unnamed: "no name", merged: "merged" };

const byId = id => document.getElementById(id);
const data = JSON.parse(byId("profile").textContent);
const profile = new Profile(data);
const isDiff = data.baseline !== "";
const state = { inverted: Boolean(data.inverted), selection: null, functions: [], matches: null, order: { key: "self", sign: -1 } };

function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children);
	return made;
}

function swatch(colour) {
	return element("i", { className: "swatch", style: `background: var(--${colour})` });
}

const percent = share => `${(100 * share).toFixed(2)}%`;
const signedPercent = share => `${share > 0 ? "+" : ""}${percent(share)}`;
const samplesText = samples => `${samples.toLocaleString("en-US")} sample${samples === 1 ? "" : "s"}`;
const baseName = path => path.slice(path.lastIndexOf("/") + 1);

function amountText(period) {
	const event = data.events[byId("event").value];
	if (!event.isTime) return `${period.toLocaleString("en-US")} ${event.name}`;
	return period < 1e9 ? `${(period / 1e6).toFixed(1)} ms` : `${(period / 1e9).toFixed(2)} s`;
}

function weightText(frame) {
	return `${percent(frame.selection.share(frame.period))} · ${samplesText(frame.samples)} · ${amountText(frame.period)}`;
}

function detailsOf(frame) {
	const { label, selection } = frame;
	const change = selection.share(frame.period) - selection.oldShare(frame.old);
	return [
		["Total", weightText(frame)],
		["Before", isDiff && `${percent(selection.oldShare(frame.old))} · ${amountText(frame.old)} (${signedPercent(change)})`],
		["Kind", label.kind !== "user" && KIND_TITLES[label.kind]],
		["Binary", label.binary],
		["Build id", label.buildId],
		["Hottest line", label.file && `${label.file}:${label.line}`],
	].filter(([, text]) => text);
}

const graph = new Graph(byId("graph"), isDiff, {
	selected(frame) {
		byId("selection").textContent = [frame.label.name, ...detailsOf(frame).map(([, text]) => text)].join("  |  ");
	},
	zoomed(frame) {
		byId("reset").disabled = !frame.parent;
		byId("tooltip").hidden = true;
	},
	hovered(frame, mouse) {
		const tooltip = byId("tooltip");
		tooltip.hidden = !frame;
		if (!frame) return;
		const rows = detailsOf(frame).flatMap(([term, text]) => [element("dt", {}, term), element("dd", {}, text)]);
		tooltip.replaceChildren(element("strong", {}, frame.label.name), element("dl", {}, ...rows));
		tooltip.style.left = "0";
		const below = mouse.clientY + 18;
		tooltip.style.left = `${Math.max(0, Math.min(mouse.clientX + 12, innerWidth - tooltip.offsetWidth - 24))}px`;
		tooltip.style.top = `${below + tooltip.offsetHeight < innerHeight ? below : mouse.clientY - tooltip.offsetHeight - 10}px`;
	},
});

const COLUMNS = [
	{ key: "name", title: "Function" },
	{ key: "binary", title: "Binary", className: "binary" },
	{ key: "self", title: "Self", format: percent },
	{ key: "total", title: "Total", format: percent },
	...(isDiff ? [{ key: "before", title: "Self before", format: percent }, { key: "change", title: "Change", format: signedPercent }] : []),
	{ key: "samples", title: "Self samples", format: samples => samples.toLocaleString("en-US") },
];

function functionsOf(selection) {
	const { self, total } = selection.byLabel();
	return profile.labels.flatMap((label, index) => {
		if (!total.has(index) || label.kind === "command" || label.kind === "merged") return [];
		const now = selection.share(self.period[index]);
		const before = selection.oldShare(self.old[index]);
		return { index, kind: label.kind, name: label.name, binary: baseName(label.binary), samples: self.samples[index],
			self: now, total: selection.share(total.period[index]), before, change: now - before };
	});
}

function searchFor(name) {
	byId("search").value = `^${name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")}$`;
	search();
	byId("graph").scrollIntoView({ block: "nearest" });
}

function tableCell(row, { key, format, className = "" }) {
	if (key === "name")
		return element("td", { title: row.name }, swatch(row.kind), element("button", { onclick: () => searchFor(row.name) }, row.name));
	if (!format) return element("td", { className }, row[key]);
	return element("td", { className: "number", style: format === percent ? `--bar: ${percent(row[key])}` : "" }, format(row[key]));
}

function showTable() {
	const { key, sign } = state.order;
	const rows = state.functions.filter(row => !state.matches || state.matches[row.index]);
	rows.sort((a, b) => sign * (a[key] < b[key] ? -1 : a[key] > b[key] ? 1 : 0) || b.total - a.total || a.index - b.index);
	byId("functions").replaceChildren(...rows.slice(0, TABLE_ROWS).map(row => element("tr", {}, ...COLUMNS.map(column => tableCell(row, column)))));
	byId("more").textContent = rows.length > TABLE_ROWS ? `The first ${TABLE_ROWS} of ${rows.length.toLocaleString("en-US")}. Search to find others.` : "";
	COLUMNS.forEach((column, index) =>
		byId("columns").children[index].setAttribute("aria-sort", column.key !== key ? "none" : sign > 0 ? "ascending" : "descending"));
}

function tableHeading({ key, title, format, className = "" }) {
	const onclick = () => {
		state.order = { key, sign: state.order.key === key ? -state.order.sign : format ? -1 : 1 };
		showTable();
	};
	return element("th", { className: format ? "number" : className }, element("button", { onclick }, title));
}

// C++ names are full of characters that mean something in a regular expression, so either reading may match.
function matcher(query) {
	const ignoresCase = query === query.toLowerCase();
	const contains = name => (ignoresCase ? name.toLowerCase() : name).includes(query);
	if (profile.labels.some(label => contains(label.name))) return contains;
	try {
		const pattern = new RegExp(query, ignoresCase ? "i" : "");
		return name => pattern.test(name);
	} catch {
		return contains;
	}
}

function search() {
	const query = byId("search").value;
	const matches = query && matcher(query);
	state.matches = query ? Uint8Array.from(profile.labels, label => matches(label.name)) : null;
	byId("matched").textContent = query ? `${percent(state.selection.matchedShare(state.matches))} matched` : "";
	graph.highlight(state.matches);
	showTable();
}

function showGraph() {
	byId("invert").setAttribute("aria-pressed", state.inverted);
	graph.show(state.selection.root(state.inverted), state.inverted);
}

function showSelection() {
	const pid = byId("process").value;
	const tid = byId("thread").value;
	const includes = thread => (!pid || thread.pid === Number(pid)) && (!tid || thread.tid === Number(tid));
	state.selection = new Selection(profile, Number(byId("event").value), includes);
	state.functions = functionsOf(state.selection);
	const parts = [samplesText(state.selection.total.samples[0]), `${data.seconds.toFixed(2)} s`, data.host, isDiff && `compared with ${data.baseline}`];
	byId("summary").textContent = parts.filter(Boolean).join(" · ");
	showGraph();
	search();
}

// Offers the processes or threads with samples of the chosen event, busiest first, each under its busiest name.
function offer(select, all, key, includes) {
	const chosenEvent = Number(byId("event").value);
	const periods = new Float64Array(profile.threads.length);
	profile.eachWeight((node, thread, event, isOld, samples, period) => {
		if (event === chosenEvent && !isOld) periods[thread] += period;
	});
	const whole = periods.reduce((sum, period) => sum + period, 0);
	const choices = new Map();
	profile.threads.forEach((thread, index) => {
		if (!periods[index] || !includes(thread)) return;
		const choice = choices.get(thread[key]) ?? { id: thread[key], period: 0, best: -Infinity };
		const rank = key === "pid" && thread.pid !== thread.tid ? -1 / periods[index] : periods[index];
		if (rank > choice.best) Object.assign(choice, { best: rank, name: thread.name });
		choice.period += periods[index];
		choices.set(choice.id, choice);
	});
	const busiest = [...choices.values()].sort((a, b) => b.period - a.period).slice(0, LISTED_CHOICES);
	const previous = select.value;
	select.replaceChildren(new Option(all, ""), ...busiest.map(({ id, name, period }) => new Option(`${name} ${id} (${percent(period / whole)})`, id)));
	if (choices.size > busiest.length) select.append(element("option", { disabled: true }, `and ${choices.size - busiest.length} smaller ones`));
	if (busiest.some(({ id }) => String(id) === previous)) select.value = previous;
}

function showChoices() {
	offer(byId("process"), "All processes", "pid", () => true);
	const pid = byId("process").value;
	offer(byId("thread"), "All threads", "tid", thread => !pid || thread.pid === Number(pid));
	showSelection();
}

function showNotes() {
	const notes = [...data.caveats];
	if (data.mergedShare)
		notes.push(`frames too narrow to see (each under ${(100 * data.widestMergedShare).toPrecision(1)}% of all samples) are merged, in ` +
			`${percent(data.mergedShare)} of samples. Self time is exact; totals and search miss what was merged. ` +
			"To keep more, draw less: --comms, --pid or --time");
	byId("notes").replaceChildren(...notes.map(note => element("li", {}, note[0].toUpperCase() + note.slice(1))));
	byId("notes").hidden = !notes.length;
}

function showLegend() {
	const kinds = Object.entries(KIND_TITLES).filter(([kind]) => kind !== "merged" || data.mergedShare);
	const entries = isDiff ? Object.entries({ grew: "larger share", unchanged: "same", shrank: "smaller share" }) : kinds;
	byId("legend").append(...[...entries, ["match", "search match"]].map(([colour, title]) => element("span", {}, swatch(colour), title)));
}

function setDark(dark) {
	document.documentElement.classList.toggle("dark", dark);
	byId("theme").setAttribute("aria-pressed", dark);
	graph.paint();
}

function invert() {
	state.inverted = !state.inverted;
	showGraph();
}

function handleKey(event) {
	const typing = event.target.matches("input, select");
	if (event.ctrlKey || event.metaKey || event.altKey) return;
	if (event.key === "Escape" && !typing && graph.zoomed !== graph.root) {
		graph.zoom(graph.root);
	} else if (event.key === "Escape") {
		byId("search").value = "";
		search();
		byId("graph").focus();
	} else if (event.key === "Enter" && event.target === byId("search")) {
		byId("graph").focus();
	} else if (event.key === "/" && !typing) {
		byId("search").select();
		byId("search").focus();
	} else if (event.key === "i" && !typing) {
		invert();
	} else {
		return;
	}
	event.preventDefault();
}

function start() {
	document.title = `${data.title} · flame graph`;
	byId("title").textContent = data.title;
	const sampled = new Set([data.event]);
	profile.eachWeight((node, thread, event, isOld) => isOld || sampled.add(event));
	byId("event").append(...[...sampled].sort((a, b) => a - b).map(event => new Option(data.events[event].name, event)));
	byId("event").value = data.event;
	byId("columns").append(...COLUMNS.map(tableHeading));
	showNotes();
	showLegend();
	showChoices();

	const darkScheme = matchMedia("(prefers-color-scheme: dark)");
	setDark(darkScheme.matches);
	darkScheme.onchange = () => setDark(darkScheme.matches);
	byId("theme").onclick = () => setDark(!document.documentElement.classList.contains("dark"));
	byId("event").onchange = byId("process").onchange = showChoices;
	byId("thread").onchange = showSelection;
	byId("invert").onclick = invert;
	byId("reset").onclick = () => graph.zoom(graph.root);
	byId("search").oninput = search;
	addEventListener("keydown", handleKey);
	byId("graph").focus({ preventScroll: true });
}

start();
