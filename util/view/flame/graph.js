// Draws frames on a canvas the size of the visible part of the graph, and follows the mouse and the keyboard.

const ROW = 19;
const PADDING = 6;
const NARROWEST = 0.4;
const TRUNK_SHARE = 0.95;
const TRUNK_ROWS_SHOWN = 6;
const FONT = '12px ui-monospace, "DejaVu Sans Mono", monospace';

function shadeOf(name) {
	let hash = 0;
	for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
	return 1 - (hash % 3) * 0.11;
}

// Without template arguments and parameters, unless its brackets do not pair up, as in operator<.
function bareName(name) {
	let bare = "";
	let depth = 0;
	for (const [part] of name.matchAll(/->|::<|[<(>)]|\w+|./g)) {
		if (["<", "(", "::<"].includes(part) && (depth || /\w/.test(bare.slice(-1)))) depth++;
		else if (!depth) bare += part;
		else if (part === ">" || part === ")") depth--;
	}
	return depth ? name : bare;
}

// Qualified names differ at their ends, so one that does not fit loses its arguments and then its start.
function shortened(label, room) {
	const { name } = label;
	if (name.length <= room) return name;
	if (!name.includes("::")) return `${name.slice(0, room - 1)}…`;
	label.bare ??= bareName(name);
	return label.bare.length <= room ? label.bare : `…${label.bare.slice(1 - room)}`;
}

class Graph {
	// `listener` hears of changes: selected(frame), zoomed(frame) and hovered(frame or null, mouse event).
	constructor(pane, isDiff, listener) {
		Object.assign(this, { pane, isDiff, listener, extent: pane.firstElementChild, canvas: pane.querySelector("canvas") });
		this.rows = [];
		this.matches = null;
		pane.addEventListener("scroll", () => this.paint());
		pane.addEventListener("keydown", event => this.handleKey(event));
		pane.addEventListener("focus", () => this.paint());
		pane.addEventListener("blur", () => this.paint());
		this.canvas.addEventListener("mousemove", event => listener.hovered(this.frameAt(event), event));
		this.canvas.addEventListener("mouseleave", () => listener.hovered(null));
		this.canvas.addEventListener("click", event => {
			const frame = this.frameAt(event);
			if (frame) this.zoom(frame);
		});
		// Not only the window narrows the pane: so does the page's scroll bar, once the table has been filled.
		new ResizeObserver(() => this.root && pane.clientWidth !== this.paneWidth && this.layOut()).observe(pane);
		addEventListener("resize", () => this.layOut());
	}

	show(root, inverted) {
		Object.assign(this, { root, inverted, rows: [] });
		this.zoom(root);
	}

	zoom(frame) {
		this.zoomed = frame;
		this.layOut();
		// Long chains of start-up calls say little, so the view starts shortly before the graph first branches.
		let depth = frame.depth;
		while (this.rows[depth + 1]?.some(box => box.frame.period > TRUNK_SHARE * frame.period)) depth++;
		const top = this.rowTop(Math.max(frame.depth - 2, depth - TRUNK_ROWS_SHOWN, 0));
		this.pane.scrollTop = this.inverted ? top - PADDING : top + ROW + PADDING - this.pane.clientHeight;
		this.mark(frame);
		this.listener.zoomed(frame);
	}

	select(frame) {
		const top = this.rowTop(frame.depth);
		const { scrollTop, clientHeight } = this.pane;
		this.pane.scrollTop = Math.max(Math.min(scrollTop, top - PADDING), top + ROW + PADDING - clientHeight);
		this.mark(frame);
	}

	mark(frame) {
		this.selected = frame;
		this.paint();
		this.listener.selected(frame);
	}

	highlight(matches) {
		this.matches = matches;
		this.paint();
	}

	// Fills `rows` with the boxes of each depth, left to right.
	layOut() {
		this.paneWidth = this.pane.clientWidth;
		const width = this.paneWidth - 2 * PADDING;
		const scale = width / (this.zoomed.period || 1);
		const rows = [];
		for (let frame = this.zoomed; frame; frame = frame.parent) rows[frame.depth] = [{ frame, x: PADDING, width }];
		for (let row = rows.at(-1); row.length; ) {
			const next = [];
			for (let { frame, x } of row) {
				for (const child of frame.children) {
					if (child.period * scale >= NARROWEST) next.push({ frame: child, x, width: child.period * scale });
					x += child.period * scale;
				}
			}
			if (next.length) rows.push(next);
			row = next;
		}
		this.rows = rows;
		// The pane keeps its height while zooming, so that the page does not jump.
		const needed = rows.length * ROW + 2 * PADDING;
		this.height = this.zoomed === this.root ? Math.max(needed, 6 * ROW) : Math.max(needed, this.pane.clientHeight);
		this.canvas.style.height = "0";
		this.extent.style.height = `${this.height}px`;
		if (this.pane.clientWidth - 2 * PADDING < width) this.layOut(); // a scroll bar has appeared
		else this.paint();
	}

	rowTop(depth) {
		return this.inverted ? PADDING + depth * ROW : this.height - PADDING - (depth + 1) * ROW;
	}

	frameAt(event) {
		const bounds = this.canvas.getBoundingClientRect();
		const x = event.clientX - bounds.left;
		const y = event.clientY - bounds.top + this.pane.scrollTop;
		const row = this.rows[Math.floor(((this.inverted ? y : this.height - y) - PADDING) / ROW)];
		return row?.find(box => x >= box.x && x < box.x + box.width)?.frame ?? null;
	}

	handleKey(event) {
		const { selected } = this;
		const row = this.rows[selected.depth];
		const position = row.findIndex(box => box.frame === selected);
		const widestChild = (this.rows[selected.depth + 1] ?? [])
			.filter(box => box.frame.parent === selected)
			.reduce((widest, box) => (!widest || box.width > widest.width ? box : widest), null)?.frame;
		const targets = {
			ArrowLeft: row[position - 1]?.frame,
			ArrowRight: row[position + 1]?.frame,
			ArrowUp: this.inverted ? selected.parent : widestChild,
			ArrowDown: this.inverted ? widestChild : selected.parent,
		};
		if (event.key === "Enter" || event.key === " ") this.zoom(selected);
		else if (event.key === "Backspace") this.zoom(this.zoomed.parent ?? this.root);
		else if (event.key in targets) this.select(targets[event.key] ?? selected);
		else return;
		event.preventDefault();
	}

	paint() {
		const { clientWidth, clientHeight, scrollTop } = this.pane;
		this.canvas.style.height = `${clientHeight}px`;
		this.canvas.width = clientWidth * devicePixelRatio;
		this.canvas.height = clientHeight * devicePixelRatio;
		const context = this.canvas.getContext("2d");
		context.scale(devicePixelRatio, devicePixelRatio);
		context.font = FONT;
		const style = getComputedStyle(this.pane);
		const names = [...KINDS, "tint", "match", "unchanged", "grew", "shrank", "frame-text", "text"];
		const colours = Object.fromEntries(names.map(name => [name, style.getPropertyValue(`--${name}`)]));
		const characterWidth = context.measureText("m").width;
		this.rows.forEach((row, depth) => {
			const y = this.rowTop(depth) - scrollTop;
			if (y > -ROW && y < clientHeight) for (const box of row) this.paintBox(context, colours, characterWidth, box, y);
		});
		const box = this.rows[this.selected?.depth]?.find(({ frame }) => frame === this.selected);
		if (box && this.pane.matches(":focus")) {
			Object.assign(context, { globalAlpha: 1, strokeStyle: colours.text, lineWidth: 2 });
			context.strokeRect(box.x, this.rowTop(this.selected.depth) - scrollTop, Math.max(box.width - 1, 1), ROW - 1);
		}
	}

	paintBox(context, colours, characterWidth, { frame, x, width }, y) {
		const { label, selection } = frame;
		const opacity = frame.depth < this.zoomed.depth ? 0.6 : 1;
		const fill = (colour, alpha) => {
			context.globalAlpha = alpha * opacity;
			context.fillStyle = colours[colour];
			context.fillRect(x, y, width > 3 ? width - 1 : width, ROW - 1);
		};
		if (this.matches?.[frame.labelIndex]) {
			fill("match", 1);
		} else if (this.isDiff) {
			const now = selection.share(frame.period);
			const before = selection.oldShare(frame.old);
			fill("unchanged", 1);
			fill(now > before ? "grew" : "shrank", Math.abs(now - before) / (Math.max(now, before) || 1));
		} else {
			fill("tint", 1);
			fill(label.kind, (label.shade ??= shadeOf(label.name)));
		}
		const room = Math.floor((width - 7) / characterWidth);
		if (room < 3) return;
		context.globalAlpha = 1;
		context.fillStyle = colours["frame-text"];
		context.fillText(shortened(label, room), x + 4, y + 13, width - 7);
	}
}
