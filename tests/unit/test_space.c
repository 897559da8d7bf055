#include "support/unit.h"

#include "replay/space.h"

enum { ADDRESSES = 4000, SPACES = 4 };

/* The naive model: what each address holds. */
struct model {
	struct cell {
		uint32_t binary; /* 0 for nothing */
		uint64_t offset;
	} cells[ADDRESSES];
};

static void assert_agree(const struct space *space, const struct model *model)
{
	for (uint64_t address = 0; address < ADDRESSES; address++) {
		const struct mapping *mapping = space_find(space, address);
		assert_int_equal(mapping ? mapping->binary : 0, model->cells[address].binary);
		if (mapping)
			assert_int_equal(mapping->offset + (address - mapping->start), model->cells[address].offset);
	}
}

TEST(spaces_agree_with_a_naive_model_under_mmap_fork_and_exec)
{
	static struct model models[SPACES];
	struct space spaces[SPACES] = {};
	uint64_t seed = 7;
	for (uint32_t step = 1; step <= 60000; step++) {
		size_t which = random_next(&seed) % SPACES;
		uint64_t action = random_next(&seed) % 4000;
		if (action < 4) {
			size_t parent = random_next(&seed) % SPACES;
			struct space copy = space_copy(&spaces[parent]);
			space_release(&spaces[which]);
			spaces[which] = copy;
			models[which] = models[parent];
		} else if (action == 4) {
			space_release(&spaces[which]);
			memset(&models[which], 0, sizeof(models[which]));
		} else {
			uint64_t start = random_next(&seed) % ADDRESSES;
			uint64_t size = random_next(&seed) % (action < 20 ? 1500 : 6);
			struct mapping mapping = { start, MIN(start + size, ADDRESSES), step * 16,
						   action % 5 ? step : 0 };
			if (mapping.binary)
				space_map(&spaces[which], &mapping);
			else
				space_unmap(&spaces[which], mapping.start, mapping.end);
			for (uint64_t address = start; address < mapping.end; address++)
				models[which].cells[address] =
					(struct cell){ mapping.binary, mapping.offset + (address - start) };
		}
		if (step % 100 == 0)
			assert_agree(&spaces[step / 100 % SPACES], &models[step / 100 % SPACES]);
	}
	for (size_t i = 0; i < SPACES; i++)
		space_release(&spaces[i]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(spaces_agree_with_a_naive_model_under_mmap_fork_and_exec),
	};
	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
