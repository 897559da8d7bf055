#include "support/unit.h"

#include "base/file.h"
#include "data/writer.h"
#include "ident/catalog.h"

#include <elf.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

static struct build_id id_of(const char *hex)
{
	struct build_id id;
	assert_true(build_id_parse(hex, &id));
	return id;
}

static bool ids_match(const char *recorded, const char *actual)
{
	struct build_id ids[] = { id_of(recorded), id_of(actual) };
	return build_id_matches(&ids[0], &ids[1]);
}

#define TEN_BYTES "0102030405060708090a"

TEST(an_id_may_be_cut_or_padded_only_as_perf_does)
{
	assert_true(ids_match(TEN_BYTES TEN_BYTES, TEN_BYTES TEN_BYTES "ff"));
	assert_true(ids_match(TEN_BYTES "00000000000000000000", TEN_BYTES));
	assert_true(ids_match("ABCD", "abcd"));
	assert_false(ids_match(TEN_BYTES, TEN_BYTES TEN_BYTES));
	assert_false(ids_match(TEN_BYTES TEN_BYTES "ee", TEN_BYTES TEN_BYTES "ff"));
	assert_false(build_id_matches(&(struct build_id){}, &(struct build_id){}));
	struct build_id id;
	assert_false(build_id_parse("abc", &id) || build_id_parse("", &id) || build_id_parse("xy", &id));
}

TEST(notes_yield_an_id_only_when_it_is_whole)
{
	const struct {
		Elf32_Nhdr other;
		char other_name[4];
		Elf32_Nhdr header;
		char name[4], id[5];
	} notes = { { 3, 0, NT_GNU_BUILD_ID }, "Go", { 4, 5, NT_GNU_BUILD_ID }, "GNU", { 1, 2, 3, 4, 5 } };
	size_t unpadded = offsetof(typeof(notes), id) + sizeof(notes.id);
	struct build_id id;
	for (size_t size = 0; size < unpadded; size++)
		assert_false(build_id_from_notes(&notes, size, &id));
	assert_true(build_id_from_notes(&notes, unpadded, &id));
	assert_string_equal(build_id_format(&id).text, "0102030405");
}

static struct fingerprint fingerprint_of(const struct outbuf *bytes)
{
	CLEANUP(fd_closep) int fd = memory_file(bytes->data, bytes->size);
	struct fingerprint fingerprint;
	assert_ok(fingerprint_compute(fd, &fingerprint));
	return fingerprint;
}

TEST(the_code_hash_follows_code_and_the_content_hash_everything)
{
	CLEANUP(outbuf_release) struct outbuf self = {};
	assert_ok(file_read_all("/proc/self/exe", &self));
	struct fingerprint original = fingerprint_of(&self);
	assert_int_equal(original.size, self.size);
	assert_int_equal(original.id.size, BUILD_ID_PERF_SIZE);

	outbuf_char(&self, 0);
	struct fingerprint longer = fingerprint_of(&self);
	assert_true(hash128_equal(longer.code, original.code) && !hash128_equal(longer.content, original.content));

	const Elf64_Ehdr *header = (void *)self.data;
	const Elf64_Shdr *sections = (void *)(self.data + header->e_shoff);
	for (size_t i = 0; i < header->e_shnum; i++) {
		if (!(sections[i].sh_flags & SHF_EXECINSTR))
			continue;
		char *last = self.data + sections[i].sh_offset + sections[i].sh_size - 1;
		*last ^= 1;
		assert_false(hash128_equal(fingerprint_of(&self).code, original.code));
		*last ^= 1;
	}
}

TEST(a_damaged_elf_file_is_read_within_its_bounds)
{
	CLEANUP(outbuf_release) struct outbuf file = {};
	assert_ok(file_read_all("/bin/true", &file));
	uint64_t seed = 1;
	for (unsigned round = 0; round < 300; round++) {
		CLEANUP(fd_closep) int fd = memory_file(file.data, file.size);
		for (unsigned i = 0; i < 8; i++) {
			uint64_t value = random_next(&seed);
			size_t offset = i % 2 ? value % 1024 : file.size - 1 - value % 2048; /* where the headers are */
			assert_int_equal(pwrite(fd, (char *)&value + 7, 1, (off_t)offset), 1);
		}
		struct fingerprint fingerprint;
		CLEANUP(error_freep) struct error *err = fingerprint_compute(fd, &fingerprint);
		assert_true(err ? err->kind == ERROR_UNSUPPORTED : fingerprint.size == file.size);
	}
}

static struct record record_at(const void *bytes, uint64_t time)
{
	const struct perf_event_header *header = bytes;
	return (struct record){
		.bytes = bytes, .time = time, .type = header->type, .misc = header->misc, .size = header->size
	};
}

TEST(a_note_reads_back_and_a_cut_one_does_not)
{
	struct note note = {
		NOTE_FINGERPRINT,
		.fingerprint = { 7, FILE_FINGERPRINTED, -1, { id_of(TEN_BYTES "010203040506"), { 1, 2 }, { 3, 4 }, 5 } }
	};
	struct note_buffer buffer;
	struct record record = record_at(note_encode(&note, &buffer), 0);
	struct note read;
	assert_true(note_decode(&record, &read));
	assert_int_equal(read.fingerprint.error_number, -1);
	assert_int_equal(read.fingerprint.fingerprint.code.high, 4);
	assert_true(build_id_equal(&read.fingerprint.fingerprint.id, &note.fingerprint.fingerprint.id));
	while (record.size--)
		assert_false(note_decode(&record, &read));
}

struct mmap2 {
	struct perf_event_header header;
	int32_t pid, tid;
	uint64_t start, size, pgoff;
	struct inode_id inode;
	uint32_t prot, flags;
	char name[64];
};

static struct mmap2 make_mapping(const char *name, uint64_t inode)
{
	struct mmap2 mapping = { { RECORD_MMAP2, PERF_RECORD_MISC_USER, sizeof(mapping) },
				 .pid = 7,
				 .start = 0x1000,
				 .size = 0x1000,
				 .inode = { 8, 1, inode, 9 },
				 .prot = PROT_EXEC };
	memcpy(mapping.name, name, strlen(name));
	return mapping;
}

TEST(the_id_bit_over_an_inode_gives_no_id)
{
	struct mmap2 mapping = make_mapping("/bin/app", 1234);
	mapping.header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
	struct record record = record_at(&mapping, 1);
	struct build_id id;
	struct inode_id inode;
	assert_true(!mapping_build_id(&record, &id) && mapping_inode(&record, &inode) && inode.inode == 1234);
	struct build_id given = id_of(TEN_BYTES);
	mapping_set_build_id((uint8_t *)&mapping, &given);
	assert_true(mapping_build_id(&record, &id) && build_id_equal(&id, &given) && !mapping_inode(&record, &inode));
}

/* A catalog over an empty recording that asked for ids; the tests feed it themselves. */
struct fixture {
	struct reader *reader;
	struct catalog *catalog;
};

static void fixture_release(struct fixture *fixture)
{
	catalog_free(fixture->catalog);
	reader_free(fixture->reader);
}

static struct fixture fixture_new(void)
{
	char path[] = "/tmp/idperf-test-XXXXXX";
	close(mkstemp(path));
	CLEANUP(event_list_release) struct event_list events = {};
	struct perf_event_attr attr = { .size = sizeof(attr), .build_id = 1 };
	event_list_add(&events, &attr, sizeof(attr), "event");
	struct features features = {};
	CLEANUP(writer_freep) struct writer *writer = nullptr;
	assert_ok(writer_open(&(struct writer_options){ .path = path }, &writer));
	assert_ok(writer_begin(writer, &events, &features));
	writer_add(writer, &(struct perf_event_header){ RECORD_FINISHED_ROUND, 0, sizeof(struct perf_event_header) });
	assert_ok(writer_finish(writer));
	struct fixture fixture;
	assert_ok(reader_open(&(struct reader_options){ .path = path }, &fixture.reader));
	unlink(path);
	fixture.catalog = catalog_new(fixture.reader);
	return fixture;
}

#define CATALOG(name) \
	CLEANUP(fixture_release) struct fixture fixture = fixture_new(); \
	struct catalog *(name) = fixture.catalog

static uint32_t add_mapping(struct catalog *catalog, struct mmap2 mapping, uint64_t time)
{
	struct record record = record_at(&mapping, time);
	return catalog_add_mapping(catalog, &record);
}

static void add_note(struct catalog *catalog, struct note note)
{
	struct note_buffer buffer;
	struct record record = record_at(note_encode(&note, &buffer), 0);
	catalog_add_record(catalog, &record);
}

static void claim(struct catalog *catalog, const struct mmap2 *mapping, uint32_t number)
{
	struct note note = { NOTE_FILE, .file = { .number = number, .name = mapping->name } };
	memcpy(note.file.identity, &mapping->inode, sizeof(note.file.identity));
	add_note(catalog, note);
}

TEST(binaries_are_named_as_in_perf)
{
	static const struct {
		uint16_t mode;
		enum binary_kind kind;
		const char *name, *path, *short_name;
	} cases[] = {
		{ PERF_RECORD_MISC_USER, BINARY_FILE, "/lib/a.so (deleted)", "/lib/a.so (deleted)", "a.so (deleted)" },
		{ PERF_RECORD_MISC_USER, BINARY_JIT, "//anon", "/tmp/perf-7.map", "[JIT] tid 7" },
		{ PERF_RECORD_MISC_USER, BINARY_JIT, "/dev/zero (deleted)", "/tmp/perf-7.map", "[JIT] tid 7" },
		{ PERF_RECORD_MISC_USER, BINARY_FILE, "/anonymous/app", "/anonymous/app", "app" },
		{ PERF_RECORD_MISC_USER, BINARY_VDSO, "[vdso]", "[vdso]", "[vdso]" },
		{ PERF_RECORD_MISC_USER, BINARY_OTHER, "[vsyscall]", "[vsyscall]", "[vsyscall]" },
		{ PERF_RECORD_MISC_KERNEL, BINARY_KERNEL, "[kernel.kallsyms]_stext", "[kernel.kallsyms]",
		  "[kernel.kallsyms]" },
		{ PERF_RECORD_MISC_KERNEL, BINARY_MODULE, "/m/snd-pcm.ko.xz", "/m/snd-pcm.ko.xz", "[snd_pcm]" },
		{ PERF_RECORD_MISC_KERNEL, BINARY_MODULE, "[xfs]", "[xfs]", "[xfs]" },
	};
	CATALOG(catalog);
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct mmap2 mapping = make_mapping(cases[i].name, 0);
		mapping.header.misc = cases[i].mode;
		const struct identity *identity = catalog_identity(catalog, add_mapping(catalog, mapping, 1));
		assert_int_equal(identity->kind, cases[i].kind);
		assert_string_equal(identity->path, cases[i].path);
		assert_string_equal(identity->short_name, cases[i].short_name);
	}
}

TEST(an_inode_or_a_binding_makes_another_binary)
{
	CATALOG(catalog);
	struct mmap2 mapping = make_mapping("/bin/app", 1);
	claim(catalog, &mapping, 1);
	add_note(catalog, (struct note){ NOTE_BINDING, .binding = { 2, false, { mapping.pid, mapping.start, 30 } } });
	assert_int_equal(add_mapping(catalog, mapping, 20), 0);
	assert_int_equal(add_mapping(catalog, mapping, 30), 1);
	assert_int_equal(add_mapping(catalog, mapping, 10), 0);
	assert_int_equal(add_mapping(catalog, make_mapping("/bin/app", 2), 40), 2);
	assert_int_equal(catalog_identity(catalog, 0)->mapped_time, 10);
	for (uint32_t number = 1; number <= 2; number++) {
		assert_false(catalog_is_complete(catalog, number - 1));
		add_note(catalog, (struct note){ NOTE_FINGERPRINT, .fingerprint = { number, FILE_FINGERPRINTED,
										    .fingerprint.size = number } });
		assert_int_equal(catalog_identity(catalog, number - 1)->fingerprint.size, number);
	}
	assert_int_equal(catalog_identity(catalog, 2)->fate, FILE_PENDING);
}

TEST(a_fingerprint_cannot_overrule_the_kernels_id)
{
	CATALOG(catalog);
	struct mmap2 mapping = make_mapping("/bin/app", 1);
	struct build_id mapped = id_of("aabb");
	mapping_set_build_id((uint8_t *)&mapping, &mapped);
	claim(catalog, &mapping, 1);
	add_note(catalog, (struct note){ NOTE_FINGERPRINT,
					 .fingerprint = { 1, FILE_FINGERPRINTED, .fingerprint.id = id_of("ccdd") } });
	const struct identity *identity = catalog_identity(catalog, add_mapping(catalog, mapping, 1));
	assert_true(identity->fate == FILE_CHANGED && build_id_equal(&identity->id, &mapped));
}

static void add_late_id(struct catalog *catalog, const char *name, const char *hex)
{
	CLEANUP(outbuf_release) struct outbuf entry = {};
	build_id_entry_append(&entry, &(struct build_id_entry){ id_of(hex), PERF_RECORD_MISC_USER, -1, name });
	store_u32(entry.data, RECORD_BUILD_ID);
	struct record record = record_at(entry.data, 0);
	catalog_add_record(catalog, &record);
}

TEST(late_ids_that_disagree_give_none)
{
	CATALOG(catalog);
	uint32_t binary = add_mapping(catalog, make_mapping("/bin/app", 1), 1);
	add_late_id(catalog, "/bin/app", "aabb");
	assert_int_equal(catalog_identity(catalog, binary)->id_source, ID_LATE);
	add_late_id(catalog, "/bin/app", "ccdd");
	add_late_id(catalog, "/bin/app", "aabb");
	assert_int_equal(catalog_identity(catalog, binary)->id_source, ID_NONE);
}

TEST(only_files_with_an_id_to_give_are_faults)
{
	CATALOG(catalog);
	struct mmap2 good = make_mapping("/bin/good", 1);
	struct build_id id = id_of("aabb");
	mapping_set_build_id((uint8_t *)&good, &id);
	struct mmap2 data = make_mapping("/data", 3);
	struct mmap2 all[] = {
		good, good, make_mapping("/bin/faulted", 2), data, make_mapping("[vdso]", 0), make_mapping("//anon", 0)
	};
	claim(catalog, &data, 1);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		add_mapping(catalog, all[i], 1);
	assert_int_equal(catalog_faults(catalog).lack_id, 2);
	add_note(catalog, (struct note){ NOTE_FINGERPRINT, .fingerprint = { .number = 1, .fate = FILE_NOT_ELF } });
	assert_int_equal(catalog_faults(catalog).lack_id, 1);
	assert_int_equal(catalog_faults(catalog).should_have_id, 3);
}

TEST(each_process_with_a_pid_has_its_own_jit_map)
{
	CATALOG(catalog);
	add_note(catalog, (struct note){ NOTE_JIT, .jit = { .pid = 7, .time = 210, .size = 2 } });
	catalog_start_process(catalog, 7, 100);
	uint32_t first = add_mapping(catalog, make_mapping("//anon", 0), 110);
	struct origin origin;
	assert_false(catalog_complete(catalog, first, &origin)->jit[JIT_MAP].present);
	catalog_start_process(catalog, 7, 200);
	uint32_t second = add_mapping(catalog, make_mapping("//anon", 0), 210);
	catalog_finish(catalog, (struct time_span){ 100, 300 });
	assert_false(catalog_complete(catalog, first, &origin)->jit[JIT_MAP].present);
	assert_int_equal(catalog_complete(catalog, second, &origin)->jit[JIT_MAP].size, 2);
}

TEST(gaps_agree_with_a_plain_list)
{
	CATALOG(catalog);
	bool lost[1100] = {};
	uint64_t seed = 2;
	for (unsigned round = 0; round < 150; round++) {
		uint64_t first = random_next(&seed) % 1000;
		uint64_t last = first + random_next(&seed) % 20;
		add_note(catalog, (struct note){ NOTE_GAP, .gap = { first, last } });
		memset(lost + first, true, last - first + 1);
		for (uint64_t time = 0; time < ARRAY_SIZE(lost); time++)
			assert_int_equal(catalog_in_gap(catalog, time), lost[time]);
	}
	/* Past the limit gaps grow, but none is forgotten. */
	for (uint64_t time = 100000; time > 2000; time -= 10)
		add_note(catalog, (struct note){ NOTE_GAP, .gap = { time, time } });
	for (uint64_t time = 100000; time > 2000; time -= 10)
		assert_true(catalog_in_gap(catalog, time));
}

TEST(damaged_notes_leave_the_catalog_sound)
{
	CATALOG(catalog);
	uint64_t seed = 3;
	for (uint32_t round = 0; round < 5000; round++) {
		struct note note = { .kind = 1 + round % NOTE_ORIGIN };
		struct note_buffer buffer;
		struct record record = record_at(note_encode(&note, &buffer), 0);
		for (unsigned i = 0; i < 4; i++)
			buffer.bytes[32 + random_next(&seed) % (record.size - 32)] = (uint8_t)random_next(&seed);
		catalog_add_record(catalog, &record);
		struct origin origin;
		uint32_t binary = add_mapping(catalog, make_mapping(round % 2 ? "//anon" : "/bin/app", 1), 1);
		assert_in_range(catalog_complete(catalog, binary, &origin)->id.size, 0, BUILD_ID_MAX_SIZE);
		assert_in_range(origin_order(&origin, (int64_t)round, random_next(&seed)), TIME_BEFORE, TIME_AFTER);
	}
	assert_int_equal(catalog_count(catalog), 2);
}

TEST(a_time_between_the_bounds_is_too_close_to_tell)
{
	struct origin origin = { .span = { 100, 200 },
				 .least_offset_ns = 1000,
				 .most_offset_ns = 1050,
				 .start_ns = 1100,
				 .start_known = true };
	assert_int_equal(origin_order(&origin, 1150, 150), TIME_BEFORE);
	assert_int_equal(origin_order(&origin, 1151, 150), TIME_TOO_CLOSE);
	assert_int_equal(origin_order(&origin, 1201, 150), TIME_AFTER);
	assert_int_equal(origin_order(&origin, 1100, 0), TIME_BEFORE);
	origin.start_known = false;
	assert_int_equal(origin_order(&origin, 1100, 150), TIME_PERHAPS_BEFORE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_id_may_be_cut_or_padded_only_as_perf_does),
		cmocka_unit_test(notes_yield_an_id_only_when_it_is_whole),
		cmocka_unit_test(the_code_hash_follows_code_and_the_content_hash_everything),
		cmocka_unit_test(a_damaged_elf_file_is_read_within_its_bounds),
		cmocka_unit_test(a_note_reads_back_and_a_cut_one_does_not),
		cmocka_unit_test(the_id_bit_over_an_inode_gives_no_id),
		cmocka_unit_test(binaries_are_named_as_in_perf),
		cmocka_unit_test(an_inode_or_a_binding_makes_another_binary),
		cmocka_unit_test(a_fingerprint_cannot_overrule_the_kernels_id),
		cmocka_unit_test(late_ids_that_disagree_give_none),
		cmocka_unit_test(only_files_with_an_id_to_give_are_faults),
		cmocka_unit_test(each_process_with_a_pid_has_its_own_jit_map),
		cmocka_unit_test(gaps_agree_with_a_plain_list),
		cmocka_unit_test(damaged_notes_leave_the_catalog_sound),
		cmocka_unit_test(a_time_between_the_bounds_is_too_close_to_tell),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
