// The profile and its sums, with no knowledge of the page. html.c writes these flat arrays:
//   labels:  name, kind, binary, build id, file (numbers in `strings`, but for kind) and line
//   nodes:   distance back to the parent, and label; node 0 is the root
//   weights: node, thread, event * 2 (+ 1 in the old recording), samples and period

const KINDS = ["user", "kernel", "inlined", "jit", "unnamed", "command", "merged"];
const LABEL_SIZE = 6;
const WEIGHT_SIZE = 5;
const ROOT = { name: "all", kind: "command", binary: "", buildId: "", file: "", line: 0 };

function readLabels({ labels, strings }) {
	return Array.from({ length: labels.length / LABEL_SIZE }, (_, index) => {
		const [name, kind, binary, buildId, file, line] = labels.slice(index * LABEL_SIZE, (index + 1) * LABEL_SIZE);
		return { name: strings[name], kind: KINDS[kind], binary: strings[binary], buildId: strings[buildId], file: strings[file], line };
	});
}

class Profile {
	constructor(data) {
		this.weights = data.weights;
		this.labels = readLabels(data);
		this.threads = data.threads.map(([pid, tid, name]) => ({ pid, tid, name }));
		this.nodeCount = data.nodes.length / 2;
		this.parents = new Int32Array(this.nodeCount);
		this.nodeLabels = new Int32Array(this.nodeCount);
		for (let node = 1; node < this.nodeCount; node++) {
			this.parents[node] = node - data.nodes[2 * node];
			this.nodeLabels[node] = data.nodes[2 * node + 1];
		}
		this.firstChild = new Int32Array(this.nodeCount);
		this.nextSibling = new Int32Array(this.nodeCount);
		for (let node = this.nodeCount - 1; node > 0; node--) {
			this.nextSibling[node] = this.firstChild[this.parents[node]];
			this.firstChild[this.parents[node]] = node;
		}
	}

	// Calls visit(node, thread, event, isOld, samples, period) for each weight.
	eachWeight(visit) {
		const weights = this.weights;
		for (let at = 0; at < weights.length; at += WEIGHT_SIZE)
			visit(weights[at], weights[at + 1], weights[at + 2] >> 1, weights[at + 2] & 1, weights[at + 3], weights[at + 4]);
	}
}

// Samples and periods, and the old recording's periods, for each of a number of things.
class Sums {
	constructor(count) {
		this.samples = new Float64Array(count);
		this.period = new Float64Array(count);
		this.old = new Float64Array(count);
	}

	add(index, from, fromIndex) {
		this.samples[index] += from.samples[fromIndex];
		this.period[index] += from.period[fromIndex];
		this.old[index] += from.old[fromIndex];
	}

	has(index) {
		return this.samples[index] > 0 || this.old[index] > 0;
	}
}

// The part of a profile that one event and some threads make up. The old recording's threads are all included.
class Selection {
	constructor(profile, chosenEvent, includesThread) {
		this.profile = profile;
		const self = (this.self = new Sums(profile.nodeCount));
		const included = profile.threads.map(includesThread);
		profile.eachWeight((node, thread, event, isOld, samples, period) => {
			if (event !== chosenEvent) return;
			if (isOld) {
				self.old[node] += period;
			} else if (included[thread]) {
				self.samples[node] += samples;
				self.period[node] += period;
			}
		});
		const total = (this.total = new Sums(profile.nodeCount));
		for (let node = profile.nodeCount - 1; node >= 0; node--) {
			total.add(node, self, node);
			if (node) total.add(profile.parents[node], total, node);
		}
	}

	share(period) {
		return period / (this.total.period[0] || 1);
	}

	oldShare(period) {
		return period / (this.total.old[0] || 1);
	}

	// The share of stacks with a label for which `matches` is true.
	matchedShare(matches) {
		const { parents, nodeLabels, nodeCount } = this.profile;
		const covered = new Uint8Array(nodeCount);
		let period = 0;
		for (let node = 1; node < nodeCount; node++) {
			covered[node] = covered[parents[node]] || matches[nodeLabels[node]];
			if (covered[node]) period += this.self.period[node];
		}
		return this.share(period);
	}

	// Self and total by label. A recursive function counts once in a stack.
	byLabel() {
		const { firstChild, nextSibling, parents, nodeLabels, labels } = this.profile;
		const self = new Sums(labels.length);
		const total = new Sums(labels.length);
		const open = new Int32Array(labels.length);
		for (let node = firstChild[0]; node; ) {
			self.add(nodeLabels[node], this.self, node);
			if (!open[nodeLabels[node]]++) total.add(nodeLabels[node], this.total, node);
			let next = firstChild[node];
			for (; node && !next; node = parents[node]) {
				open[nodeLabels[node]]--;
				next = nextSibling[node];
			}
			node = next;
		}
		return { self, total };
	}

	root(inverted) {
		const root = new Frame(this, null, -1, this.total, 0);
		if (inverted) {
			root.leaves = [];
			for (let node = 1; node < this.profile.nodeCount; node++) if (this.self.has(node)) root.leaves.push(node);
			root.callers = root.leaves;
		}
		return root;
	}
}

// One box of the graph. Its children are worked out when they are first wide enough to be drawn.
class Frame {
	constructor(selection, parent, labelIndex, sums, index) {
		this.selection = selection;
		this.parent = parent;
		this.depth = parent ? parent.depth + 1 : 0;
		this.labelIndex = labelIndex;
		this.label = parent ? selection.profile.labels[labelIndex] : ROOT;
		this.samples = sums.samples[index];
		this.period = sums.period[index];
		this.old = sums.old[index];
		this.node = index;
		// Inverted: the leaves of the stacks through this box, and the node that each has reached on its way up.
		this.leaves = null;
		this.callers = null;
		this.knownChildren = null;
	}

	get children() {
		if (!this.knownChildren) {
			const frames = (this.leaves ? this.callerFrames() : this.calleeFrames()).filter(frame => frame.period > 0);
			const byName = (a, b) => (a.label.name < b.label.name ? -1 : a.label.name > b.label.name ? 1 : 0);
			this.knownChildren = frames.sort(this.leaves ? (a, b) => b.period - a.period || byName(a, b) : byName);
		}
		return this.knownChildren;
	}

	calleeFrames() {
		const { profile, total } = this.selection;
		const frames = [];
		for (let node = profile.firstChild[this.node]; node; node = profile.nextSibling[node])
			frames.push(new Frame(this.selection, this, profile.nodeLabels[node], total, node));
		return frames;
	}

	callerFrames() {
		const { profile, self } = this.selection;
		const frames = new Map();
		this.callers.forEach((node, position) => {
			if (!node) return;
			const leaf = this.leaves[position];
			let frame = frames.get(profile.nodeLabels[node]);
			if (frame) {
				frame.samples += self.samples[leaf];
				frame.period += self.period[leaf];
				frame.old += self.old[leaf];
			} else {
				frame = Object.assign(new Frame(this.selection, this, profile.nodeLabels[node], self, leaf), { leaves: [], callers: [] });
				frames.set(frame.labelIndex, frame);
			}
			frame.leaves.push(leaf);
			frame.callers.push(profile.parents[node]);
		});
		return [...frames.values()];
	}
}
