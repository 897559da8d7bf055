#include "support/unit.h"

#include "../../util/record/selection.h"

#include "base/file.h"
#include "base/log.h"
#include "ident/running_kernel.h"

#include <elf.h>
#include <ftw.h>
#include <libgen.h>
#include <linux/hw_breakpoint.h>
#include <stdio.h>

enum { MAX_FREQUENCY = 50000, BIG_CORE_TYPE = 4, SMALL_CORE_TYPE = 10 };

constexpr uint64_t USUAL_FIELDS = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
#define SELECTIONS(name) CLEANUP(selection_list_release) struct selection_list name = {}

static char folder[] = "/tmp/idperf-sysfs-XXXXXX";
static char *plain, *hybrid;

static void put(const char *name, const char *text)
{
	CLEANUP(freep) char *path = xasprintf("%s/%s", folder, name);
	CLEANUP(freep) char *parent = xstrdup(path);
	assert_ok(make_directories(dirname(parent), S_IRWXU));
	FILE *file = alloc_checked(fopen(path, "w"));
	fprintf(file, "%s\n", text);
	fclose(file);
}

static int make_sysfs([[maybe_unused]] void **state)
{
	static const char *const files[][2] = {
		{ "plain/cpu/type", "4" },
		{ "plain/cpu/format/event", "config:0-7,32-35" },
		{ "plain/cpu/format/umask", "config:8-15" },
		{ "plain/cpu/format/edge", "config:18" },
		{ "plain/cpu/format/ldlat", "config1:0-15" },
		{ "plain/cpu/format/wide", "config3:0-63" },
		{ "plain/cpu/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3" },
		{ "plain/cpu/events/mem-loads.unit", "bytes" },
		{ "plain/software/type", "1" },
		{ "plain/tracepoint/type", "2" },
		{ "plain/uncore/type", "17" },
		{ "plain/uncore/cpumask", "0,8" },
		{ "plain/uncore/format/event", "config:0-63" },
		{ "hybrid/cpu_core/type", "4" },
		{ "hybrid/cpu_core/cpus", "0-3" },
		{ "hybrid/cpu_core/format/event", "config:0-7" },
		{ "hybrid/cpu_core/events/slots", "event=0x4" },
		{ "hybrid/cpu_atom/type", "10" },
		{ "hybrid/cpu_atom/cpus", "4-5" },
		{ "modules.dep", "kernel/fs/ext4/ext4.ko.xz: kernel/lib/crc16.ko\nkernel/sound/snd-hda.ko:" },
	};
	log_set_level(LOG_QUIET);
	assert_non_null(mkdtemp(folder));
	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		put(files[i][0], files[i][1]);
	plain = xasprintf("%s/plain", folder);
	hybrid = xasprintf("%s/hybrid", folder);
	return 0;
}

static int remove_entry(const char *path, [[maybe_unused]] const struct stat *status, [[maybe_unused]] int type,
			[[maybe_unused]] struct FTW *place)
{
	return remove(path);
}

static int remove_sysfs([[maybe_unused]] void **state)
{
	free(plain);
	free(hybrid);
	return nftw(folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

TEST(each_form_gives_its_type_and_config)
{
	static const struct {
		const char *text;
		uint32_t type;
		uint64_t config, config1;
	} cases[] = {
		{ "cycles", PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES, 0 },
		{ " Branch-Misses ", PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 0 },
		{ "cs", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 0 },
		{ "L1-dcache-load-misses", PERF_TYPE_HW_CACHE, 0x10000, 0 },
		{ "dTLB-stores", PERF_TYPE_HW_CACHE, 0x103, 0 },
		{ "r1a8", PERF_TYPE_RAW, 0x1a8, 0 },
		{ "r0x1a8:u", PERF_TYPE_RAW, 0x1a8, 0 },
		{ "cpu/r1a8/", PERF_TYPE_RAW, 0x1a8, 0 },
		{ "cpu/event=0x3c,umask=2,edge/", PERF_TYPE_RAW, 0x4023c, 0 },
		{ "cpu/event=0x1c0/", PERF_TYPE_RAW, 0x1000000c0, 0 },
		{ "cpu/config=5,config1=6/", PERF_TYPE_RAW, 5, 6 },
		{ "cpu/mem-loads,ldlat=30/P", PERF_TYPE_RAW, 0x1cd, 30 },
		{ "MEM-LOADS:pp", PERF_TYPE_RAW, 0x1cd, 3 },
		{ "mem-loads/ldlat=8/", PERF_TYPE_RAW, 0x1cd, 8 },
		{ "cpu/instructions/", PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0 },
		{ "software/task-clock/", PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, 0 },
		{ "uncore/event=0xffffffffffffffff/", 17, UINT64_MAX, 0 },
		{ "mem:0x1000/8:w:u", PERF_TYPE_BREAKPOINT, 0, 0x1000 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SELECTIONS(list);
		assert_ok(selection_parse(&list, cases[i].text, plain));
		assert_int_equal(list.count, 1);
		assert_int_equal(list.items[0].attr.type, cases[i].type);
		assert_int_equal(list.items[0].attr.config, cases[i].config);
		assert_int_equal(list.items[0].attr.config1, cases[i].config1);
	}
}

TEST(bad_events_say_why)
{
	static const char *const cases[][2] = {
		{ "sched:sched_switch", "tracepoints are not supported" },
		{ "syscalls:sys_enter_*", "tracepoints are not supported" },
		{ "tracepoint/config=1/", "tracepoints are not supported" },
		{ "cylces:u", "no event or PMU 'cylces'" },
		{ "gpu/event=1/", "no event or PMU 'gpu'" },
		{ "cycles:x", "modifier 'x'" },
		{ "cycles:pppp", "highest precision" },
		{ "cycles,", "name is missing" },
		{ "", "name is missing" },
		{ "cpu/event=1", "closing slash" },
		{ "cpu/colour=1/", "its terms are edge, event, ldlat" },
		{ "cpu/umask=256/", "the most is 0xff" },
		{ "cpu/wide=1/", "not supported" },
		{ "cpu/mem-loads.unit/", "no event or term" },
		{ "cycles/period=soon/", "not a number" },
		{ "cycles/umask=1/", "term 'umask' is unknown" },
		{ "cycles/call-graph=up/", "not one of" },
		{ "{cycles,faults", "a group is" },
		{ "{{cycles}}", "a group is" },
		{ "{}", "name is missing" },
		{ "mem:here", "a breakpoint is" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SELECTIONS(list);
		assert_fails(selection_parse(&list, cases[i][0], plain), cases[i][1]);
	}
}

TEST(random_text_is_parsed_or_refused)
{
	static const char *const pieces[] = { "cycles", "cpu", "mem", "r1", "{", "}", "/",
					      ":",	",",   "'",   "=",  "u", "1", "name" };
	uint64_t seed = 1;
	for (int round = 0; round < 3000; round++) {
		CLEANUP(outbuf_release) struct outbuf text = {};
		for (uint64_t left = random_next(&seed) % 8; left; left--)
			outbuf_string(&text, pieces[random_next(&seed) % ARRAY_SIZE(pieces)]);
		SELECTIONS(list);
		CLEANUP(error_freep)
		struct error *err = selection_parse(&list, outbuf_text(&text), round % 2 ? plain : hybrid);
		assert_true(err || list.count);
	}
}

TEST(groups_modifiers_and_names)
{
	SELECTIONS(list);
	assert_ok(selection_parse(&list, "mem:0x10/2:x,pair{cycles:pp,cpu/event=1,name='a,b'/k}:uD,uncore/event=1/",
				  plain));
	assert_int_equal(list.count, 4);
	const struct selection *events = list.items;
	assert_true(events[0].attr.bp_type == HW_BREAKPOINT_X && events[0].attr.bp_len == 2);
	assert_string_equal(events[1].name, "cycles:pp");
	assert_string_equal(events[1].group_name, "pair");
	assert_int_equal(events[1].member_count, 2);
	assert_true(events[1].attr.precise_ip == 2 && events[1].attr.pinned && events[1].attr.exclude_kernel);
	assert_string_equal(events[2].name, "a,b");
	assert_int_equal(events[2].leader, 1);
	assert_true(!events[2].attr.exclude_kernel && !events[2].attr.exclude_user && !events[2].attr.pinned);
	assert_int_equal(events[3].leader, 3);
	assert_true(events[3].cpus.count == 2 && events[3].cpus.items[1] == 8);
}

TEST(each_kind_of_core_gets_its_own_event)
{
	SELECTIONS(list);
	assert_ok(selection_parse(&list, "instructions:u,faults,slots,{r3c,cs},cpu_atom/cycles/", hybrid));
	static const char *const names[] = { "cpu_atom/instructions/u",
					     "cpu_core/instructions/u",
					     "faults",
					     "cpu_core/slots/",
					     "cpu_atom/r3c/",
					     "cs",
					     "cpu_core/r3c/",
					     "cs",
					     "cpu_atom/cycles/" };
	assert_int_equal(list.count, ARRAY_SIZE(names));
	for (size_t i = 0; i < list.count; i++)
		assert_string_equal(list.items[i].name, names[i]);
	const struct selection *events = list.items;
	assert_int_equal(events[0].attr.config, (uint64_t)SMALL_CORE_TYPE << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_int_equal(events[1].attr.config, (uint64_t)BIG_CORE_TYPE << 32 | PERF_COUNT_HW_INSTRUCTIONS);
	assert_true(events[0].cpus.count == 2 && events[1].cpus.count == 4 && events[2].cpus.count == 0);
	assert_true(events[1].position == 0 && events[2].position == 1);
	assert_int_equal(events[4].attr.type, SMALL_CORE_TYPE);
	assert_true(events[5].leader == 4 && events[7].leader == 6);
	assert_int_equal(events[8].attr.config, (uint64_t)SMALL_CORE_TYPE << 32);
}

static struct error *configure(struct selection_list *list, struct sampling_options options, const char *events,
			       uint16_t machine)
{
	options.events.items = &events;
	options.events.count = events != nullptr;
	struct sampling_setting setting = { MAX_FREQUENCY, machine, .start_on_exec = true };
	return selection_configure(list, &options, &setting, plain);
}

TEST(the_default_is_precise_cycles_in_small_samples)
{
	SELECTIONS(list);
	assert_ok(configure(&list, (struct sampling_options){ .inherit = true }, nullptr, EM_X86_64));
	const struct perf_event_attr *attr = &list.items[0].attr;
	assert_true(attr->type == PERF_TYPE_HARDWARE && attr->precise_ip == 3 && list.items[0].most_precise);
	assert_true(attr->freq && attr->sample_freq == 4000 && attr->inherit && attr->enable_on_exec);
	assert_int_equal(attr->sample_type, USUAL_FIELDS | PERF_SAMPLE_PERIOD);
}

TEST(terms_override_the_options)
{
	SELECTIONS(list);
	struct sampling_options options = { .period = 7, .stacks = true, .call_graph = { CALL_GRAPH_FP, 8192, 0 } };
	assert_ok(configure(&list, options,
			    "cycles,cs/period=3,call-graph=no/,faults/freq=99,call-graph=dwarf,stack-size=100/",
			    EM_X86_64));
	const struct selection *events = list.items;
	assert_true(!events[0].attr.freq && events[0].attr.sample_period == 7 && events[1].attr.sample_period == 3);
	assert_int_equal(events[0].attr.sample_type, USUAL_FIELDS | PERF_SAMPLE_ID | PERF_SAMPLE_CALLCHAIN);
	assert_int_equal(events[1].attr.sample_type, USUAL_FIELDS | PERF_SAMPLE_ID);
	assert_true(events[2].attr.freq && events[2].attr.sample_freq == 99);
	assert_int_equal(events[2].attr.sample_stack_user, 104);
	assert_int_equal(events[2].attr.sample_regs_user, 0xff0fff);
}

TEST(only_the_leader_samples_a_group_that_it_reads)
{
	SELECTIONS(list);
	assert_ok(configure(&list, (struct sampling_options){}, "{cycles,instructions}:S", EM_X86_64));
	const struct perf_event_attr *leader = &list.items[0].attr, *member = &list.items[1].attr;
	assert_true(leader->disabled && leader->sample_freq && leader->read_format & PERF_FORMAT_GROUP);
	assert_true(!member->disabled && !member->sample_period && !member->freq);
	assert_int_equal(member->sample_type, USUAL_FIELDS | PERF_SAMPLE_ID | PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ);
}

TEST(frame_pointer_stacks_on_aarch64_have_the_link_register)
{
	SELECTIONS(list);
	assert_ok(configure(&list, (struct sampling_options){ .stacks = true, .call_graph.mode = CALL_GRAPH_FP },
			    "cycles", EM_AARCH64));
	assert_int_equal(list.items[0].attr.sample_regs_user, 1 << 30);
}

TEST(a_frequency_over_the_limit_is_lowered_or_refused)
{
	SELECTIONS(lowered);
	SELECTIONS(refused);
	assert_ok(configure(&lowered, (struct sampling_options){ .frequency = FREQUENCY_MAX }, "cycles", EM_X86_64));
	assert_int_equal(lowered.items[0].attr.sample_freq, MAX_FREQUENCY);
	assert_fails(configure(&refused,
			       (struct sampling_options){ .frequency = MAX_FREQUENCY + 1, .strict_frequency = true },
			       "cycles", EM_X86_64),
		     "kernel.perf_event_max_sample_rate is 50000");
}

TEST(modules_get_their_files_and_do_not_overlap)
{
	CLEANUP(kernel_modules_release) struct kernel_modules modules = {};
	kernel_modules_parse("snd_hda 4096 0 - Live 0xffffffffc0009000\n"
			     "ext4 40960 1 a,b, Live 0xffffffffc0001000\n"
			     "own 8192 0 - Live 0xffffffffc0020000 (OE)\n",
			     folder, &modules);
	assert_int_equal(modules.count, 3);
	assert_true(starts_with(modules.items[0].path, folder) &&
		    ends_with(modules.items[0].path, "/fs/ext4/ext4.ko.xz"));
	assert_true(modules.items[0].start == 0xffffffffc0001000 && modules.items[0].size == 0x8000);
	assert_true(ends_with(modules.items[1].path, "/snd-hda.ko") && modules.items[1].size == 4096);
	assert_string_equal(modules.items[2].path, "[own]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_form_gives_its_type_and_config),
		cmocka_unit_test(bad_events_say_why),
		cmocka_unit_test(random_text_is_parsed_or_refused),
		cmocka_unit_test(groups_modifiers_and_names),
		cmocka_unit_test(each_kind_of_core_gets_its_own_event),
		cmocka_unit_test(the_default_is_precise_cycles_in_small_samples),
		cmocka_unit_test(terms_override_the_options),
		cmocka_unit_test(only_the_leader_samples_a_group_that_it_reads),
		cmocka_unit_test(frame_pointer_stacks_on_aarch64_have_the_link_register),
		cmocka_unit_test(a_frequency_over_the_limit_is_lowered_or_refused),
		cmocka_unit_test(modules_get_their_files_and_do_not_overlap),
	};
	return cmocka_run_group_tests(tests, make_sysfs, remove_sysfs);
}
