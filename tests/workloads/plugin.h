/* What the library built from plugin.c exports. */
#pragma once

typedef void plugin_function(unsigned long ms);
plugin_function plugin_run;
