/* The page's source files, which the build embeds. */
#pragma once

extern const char html_page[];	 /* page.html, with its {{placeholders}} */
extern const char html_script[]; /* every .js file */
extern const char html_style[];	 /* every .css file */
