#include "cache/directory.h"

#include "base/text.h"

char *cache_directory_choose(const char *given, const struct config *config, const char *home)
{
	/* No shell has seen a setting, nor the ~ in --buildid-dir=~/cache. */
	static const char *const home_prefixes[] = { "~/", "$HOME/", "${HOME}/" };

	const char *name = given ?: "";
	if (!*name && config)
		config_get_string(config, "buildid.dir", &name);
	if (!*name)
		name = "~/.debug";
	if (text_equal(name, "/dev/null"))
		return nullptr;
	for (size_t i = 0; i < ARRAY_SIZE(home_prefixes); i++)
		if (starts_with(name, home_prefixes[i]))
			return home && *home ? xasprintf("%s/%s", home, name + strlen(home_prefixes[i])) : nullptr;
	return xstrdup(name);
}
