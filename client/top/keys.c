#include "client/top/keys.h"

#include <curses.h>

#define ESCAPE 27
#define DELETE 127
#define CONTROL(letter) ((letter)&0x1f)
#define MAX_FILTER_BYTES 256

/* The codes of function keys overlap those of characters, so they are moved past Unicode. */
#define SPECIAL(code) (0x200000 + (code))

/* How far @key moves through a list; 0 if it does not. */
static int key_distance(const struct top_model *model, int key)
{
	switch (key) {
	case SPECIAL(KEY_UP):
	case 'k':
		return -1;
	case SPECIAL(KEY_DOWN):
	case 'j':
		return 1;
	case SPECIAL(KEY_PPAGE):
	case CONTROL('b'):
		return -model->page_rows;
	case SPECIAL(KEY_NPAGE):
	case CONTROL('f'):
		return model->page_rows;
	case SPECIAL(KEY_HOME):
	case 'g':
		return -INT_MAX / 2;
	case SPECIAL(KEY_END):
	case 'G':
		return INT_MAX / 2;
	default:
		return 0;
	}
}

static void edit_filter(struct top_model *model, int key)
{
	GString *filter = top_model_page(model)->filter;

	if (key == '\n' || key == ESCAPE)
		model->edits_filter = false;
	if (key == ESCAPE || key == CONTROL('u'))
		g_string_truncate(filter, 0);
	else if (key == DELETE && filter->len)
		g_string_truncate(filter,
				  g_utf8_prev_char(filter->str + filter->len) - filter->str);
	else if (key < SPECIAL(0) && g_unichar_isprint(key) && filter->len < MAX_FILTER_BYTES)
		g_string_append_unichar(filter, key);
	else if (key >= SPECIAL(0))
		top_model_move(model, key_distance(model, key));
	top_model_filter(model);
}

static void press_in_table(struct top_model *model, int key)
{
	switch (key) {
	case '\n':
	case SPECIAL(KEY_RIGHT):
	case 'l':
		return top_model_enter(model);
	case ESCAPE:
		return top_model_page(model)->filter->len ? edit_filter(model, key)
							  : top_model_leave(model);
	case SPECIAL(KEY_LEFT):
	case DELETE:
	case 'h':
		return top_model_leave(model);
	case 's':
		return top_model_next_order(model);
	case 't':
		return top_model_next_state(model);
	case 'p':
	case ' ':
		return top_model_toggle_pause(model);
	case '+':
	case '=':
	case '-':
		return top_model_step_window(model, key != '-');
	default:
		model->edits_filter = key == '/';
		model->shows_help = key == '?' || key == SPECIAL(KEY_F(1));
		model->help_line = 0;
		model->quits = key == 'q';
		top_model_move(model, key_distance(model, key));
	}
}

static void press(struct top_model *model, int key)
{
	int distance = key_distance(model, key);

	g_clear_pointer(&model->notice, g_free);
	if (key == CONTROL('l'))
		clearok(curscr, true);
	else if (model->edits_filter)
		edit_filter(model, key);
	else if (!model->shows_help)
		press_in_table(model, key);
	else if (distance)
		model->help_line = CLAMP(model->help_line + distance, 0, INT_MAX / 4);
	else
		model->shows_help = false;
}

void top_keys_read(struct top_model *model)
{
	wint_t code;

	for (int kind; !model->quits && (kind = get_wch(&code)) != ERR;) {
		int key = kind == KEY_CODE_YES ? SPECIAL((int)code) : (int)code;

		if (key == SPECIAL(KEY_ENTER) || key == '\r')
			key = '\n';
		if (key == SPECIAL(KEY_BACKSPACE) || key == '\b')
			key = DELETE;
		if (key != SPECIAL(KEY_RESIZE))
			press(model, key);
	}
}
