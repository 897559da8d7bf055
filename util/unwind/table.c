#include "table.h"

#include "code.h"

struct unwind_table *unwind_table_new(int code_fd, unwind_debug_finder *find_debug, void *context)
{
	struct unwind_table *table = xcalloc(1, sizeof(*table));
	image_init(&table->code, code_fd);
	table->find_debug = find_debug;
	table->context = context;
	return table;
}

struct unwind_table *unwind_table_new_jit(uint16_t machine, const uint8_t *eh_frame, size_t size, uint64_t address)
{
	struct unwind_table *table = unwind_table_new(-1, nullptr, nullptr);
	table->is_jit = true;
	table->code.machine = machine_find(machine);
	table->code.eh_frame = (struct cfi){
		.frames = { eh_frame, size, address },
		.address_size = table->code.machine ? table->code.machine->word_size : 0,
	};
	return table;
}

void unwind_table_free(struct unwind_table *table)
{
	if (!table)
		return;
	VEC_FOR_EACH (rule, &table->rules)
		free(*rule);
	VEC_RELEASE(&table->rules);
	index_table_release(&table->index);
	image_release(&table->code);
	image_release(&table->debug);
	free(table);
}

/* The code at a file offset within one of `regions`, and its address. Its size is 0 when there is none. */
static struct code find_code(const struct image *image, const struct region *regions, size_t count, uint64_t offset,
			     uint64_t *address_ret)
{
	for (size_t i = 0; i < count; i++) {
		uint64_t position = offset - (uint64_t)(regions[i].bytes - image->file.bytes);
		if (position < regions[i].size) {
			*address_ret = regions[i].address + position;
			return (struct code){ image->machine, regions[i].bytes, regions[i].size, position };
		}
	}
	return (struct code){ .machine = image->machine };
}

uint64_t unwind_table_next_function(struct unwind_table *table, uint64_t offset)
{
	struct image *image = &table->code;
	uint64_t address;
	struct code code = find_code(image, image->segments.items, image->segments.count, offset, &address);
	if (!code.size)
		return UINT64_MAX;
	uint64_t distance = cfi_next_function(&image->eh_frame, address) - address;
	return distance < code.size - code.position ? offset + distance : UINT64_MAX;
}

static const struct cfi *find_function(struct unwind_table *table, uint64_t address, struct cfi_function *ret)
{
	if (cfi_find_function(&table->code.eh_frame, address, ret))
		return &table->code.eh_frame;
	if (cfi_find_function(image_debug_frame(&table->code), address, ret))
		return &table->code.debug_frame;
	if (table->find_debug)
		image_init(&table->debug, TAKE(table->find_debug)(table->context));
	if (cfi_find_function(image_debug_frame(&table->debug), address, ret))
		return &table->debug.debug_frame;
	return nullptr;
}

/* RULE_GENERAL when it has filled `row`. */
static enum rule_kind find_row(struct unwind_table *table, uint64_t offset, bool is_return_address, struct row *row,
			       bool *follows_no_call)
{
	const struct image *image = &table->code;
	/* A call can be the last instruction of its function, and of its segment. */
	uint64_t address = offset - is_return_address;
	struct code code = find_code(image, image->segments.items, image->segments.count, address, &address);
	code.position += is_return_address;
	if (!code.size && !table->is_jit)
		return RULE_FRAME_POINTER;
	if (code_signal_row(&code, row))
		return RULE_GENERAL;
	/* Go's scheduler makes up return addresses, such as every goroutine's outermost. */
	*follows_no_call = is_return_address && code.size && !image->is_go && !code_follows_call(&code);

	if (!is_return_address) {
		struct code stub =
			find_code(image, image->plt_sections.items, image->plt_sections.count, offset, &address);
		if (stub.size && code_plt_row(&stub, row))
			return RULE_GENERAL;
	}

	struct cfi_function function;
	const struct cfi *cfi = find_function(table, address, &function);
	if (cfi)
		return cfi_compute_row(cfi, &function, address, row) ? RULE_GENERAL : RULE_STOP;
	return !is_return_address && code_edge_row(&code, row) ? RULE_GENERAL : RULE_FRAME_POINTER;
}

/* glibc's resolver for aarch64 leaves out of its frame the pair that the PLT pushed, the return address included. */
static void include_plt_push(const struct machine *machine, struct row *row)
{
	const struct recovery *link = &row->registers[machine->return_column];
	if (machine_has_link_register(machine) && link->kind == RECOVER_AT_OFFSET &&
	    link->offset == machine->word_size && row->registers[machine->sp].kind == RECOVER_SAME)
		row->registers[machine->sp] =
			(struct recovery){ .kind = RECOVER_IS_OFFSET, .offset = 2 * machine->word_size };
}

static struct rule *compile_row(const struct machine *machine, struct row *row)
{
	include_plt_push(machine, row);
	struct recovery recoveries[REGISTER_COUNT];
	uint8_t count = 0;
	bool plain = row->cfa.kind == RECOVER_REGISTER && row->registers[machine->sp].kind == RECOVER_SAME;
	for (uint8_t number = 0; number < REGISTER_COUNT; number++) {
		if (row->registers[number].kind == RECOVER_SAME)
			continue;
		plain &= row->registers[number].kind == RECOVER_AT_OFFSET;
		recoveries[count] = row->registers[number];
		recoveries[count++].target = number;
	}
	struct rule *rule = xmalloc(sizeof(*rule) + count * sizeof(*recoveries));
	*rule = (struct rule){
		.kind = plain ? RULE_PLAIN : RULE_GENERAL,
		.return_column = row->return_column,
		.count = count,
		.is_signal_frame = row->is_signal_frame,
		.cfa = row->cfa,
	};
	memcpy(rule->recoveries, recoveries, count * sizeof(*recoveries));
	enum recovery_kind return_address = row->registers[row->return_column].kind;
	if (return_address == RECOVER_UNDEFINED)
		rule->kind = RULE_OUTERMOST;
	else if (return_address == RECOVER_SAME && row->return_column == machine->pc)
		rule->kind = RULE_STOP;
	return rule;
}

const struct rule *table_add_rule(struct unwind_table *table, uint64_t key)
{
	struct row row;
	bool follows_no_call = false;
	enum rule_kind kind = find_row(table, key >> 1, key & 1, &row, &follows_no_call);
	struct rule *rule = kind == RULE_GENERAL ? compile_row(table->code.machine, &row) :
						   xmemdup(&(struct rule){ .kind = kind }, sizeof(*rule));
	rule->key = key;
	rule->follows_no_call = follows_no_call && !rule->is_signal_frame;
	index_table_add(&table->index, hash_pair(key, 0), (uint32_t)table->rules.count);
	VEC_PUSH(&table->rules, rule);
	return rule;
}
