/* Keeps kernel modules busy: hashes for a while with each algorithm that is named. */
#include <err.h>
#include <linux/if_alg.h>
#include <stdio.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	static const char block[65536];
	for (int i = 1; i < argc; i++) {
		struct sockaddr_alg address = { .salg_family = AF_ALG, .salg_type = "hash" };
		snprintf((char *)address.salg_name, sizeof(address.salg_name), "%s", argv[i]);
		int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
		if (algorithm < 0 || bind(algorithm, (struct sockaddr *)&address, sizeof(address)))
			err(1, "no algorithm %s", argv[i]);
		int hash = accept(algorithm, nullptr, nullptr);
		for (clock_t end = clock() + CLOCKS_PER_SEC; clock() < end;)
			if (write(hash, block, sizeof(block)) < 0)
				err(1, "cannot hash with %s", argv[i]);
	}
	return 0;
}
