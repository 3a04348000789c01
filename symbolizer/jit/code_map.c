#include "symbolizer/jit/code_map.h"

#include <string.h>

/* A tree's node, and what malloc adds to it and to a place. */
#define PLACE_OVERHEAD 72
/* A lookup in the past gives up after this many places, however often an address was reused. */
#define MAX_PAST_STEPS 4096

struct piece {
	struct code code;
	size_t bytes;
	size_t n_places;
};

/* Where a piece lay from the moment @since until just before @until. */
struct place {
	uint64_t start;
	uint64_t since;
	uint64_t until;
	struct piece *piece;
	GList link;
};

struct layer {
	GTree *present; /* by start; they do not overlap */
	/*
	 * These may overlap. Ordering them by size class, then start, leaves one short run in each
	 * class that can hold an address.
	 */
	GTree *past;
	uint64_t past_classes; /* a bit for each class that has been in @past since it was empty */
	GQueue by_age;	       /* of @present */
};

struct code_map {
	struct code_map_options options;
	struct layer layers[CODE_KINDS];
	GQueue past_by_age;
	uint64_t moment;	/* of the latest change */
	uint64_t dropped_until; /* the memory limit has left holes before this moment */
	struct code_map_counts counts;
};

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static uint64_t place_end(const struct place *place)
{
	return place->start + place->piece->code.size;
}

/* Sizes from 2^class up to, but not including, twice that. */
static int place_class(const struct place *place)
{
	return 63 - __builtin_clzll(place->piece->code.size);
}

static int compare_present(const void *a, const void *b)
{
	return compare(((const struct place *)a)->start, ((const struct place *)b)->start);
}

static int compare_past(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	return compare(place_class(a), place_class(b))	?:
		       compare(a->start, b->start)	?:
							  compare(a->until, b->until);
}

struct code_map *code_map_new(const struct code_map_options *options)
{
	struct code_map *map = g_new0(struct code_map, 1);

	map->options = *options;
	for (int kind = 0; kind < CODE_KINDS; kind++) {
		map->layers[kind].present = g_tree_new(compare_present);
		map->layers[kind].past = g_tree_new(compare_past);
	}
	return map;
}

static struct piece *piece_new(const struct code *code)
{
	size_t name_size = strnlen(code->name, CODE_NAME_MAX);
	size_t lines_size = code->n_lines * sizeof(*code->lines);
	size_t bytes = sizeof(struct piece) + lines_size + name_size + 1;
	struct piece *piece = g_malloc0(bytes);
	char *tail = (char *)(piece + 1);

	piece->bytes = bytes;
	piece->code = *code;
	piece->code.lines = lines_size ? memcpy(tail, code->lines, lines_size) : NULL;
	piece->code.name = memcpy(tail + lines_size, code->name, name_size);
	return piece;
}

static void free_data(const struct code_map *map, void *data)
{
	if (data && map->options.free_data)
		map->options.free_data(data);
}

static void piece_release(struct code_map *map, struct piece *piece)
{
	if (--piece->n_places)
		return;
	free_data(map, piece->code.data);
	map->counts.bytes -= piece->bytes;
	g_free(piece);
}

static void place_free(struct code_map *map, struct place *place)
{
	piece_release(map, place->piece);
	map->counts.bytes -= sizeof(*place) + PLACE_OVERHEAD;
	g_free(place);
}

static struct layer *layer_of(struct code_map *map, const struct place *place)
{
	return &map->layers[place->piece->code.kind];
}

static void unlink_present(struct code_map *map, struct place *place)
{
	g_tree_remove(layer_of(map, place)->present, place);
	g_queue_unlink(&layer_of(map, place)->by_age, &place->link);
	map->counts.present--;
}

static void forget_oldest_past(struct code_map *map)
{
	struct place *place = g_queue_pop_head_link(&map->past_by_age)->data;
	struct layer *layer = layer_of(map, place);

	g_tree_remove(layer->past, place);
	if (!g_tree_nnodes(layer->past))
		layer->past_classes = 0;
	map->counts.past--;
	place_free(map, place);
}

/* False if the map is empty. */
static bool forget_oldest_present(struct code_map *map)
{
	for (int kind = 0; kind < CODE_KINDS; kind++) {
		struct place *place = g_queue_peek_head(&map->layers[kind].by_age);

		if (place) {
			unlink_present(map, place);
			place_free(map, place);
			return true;
		}
	}
	return false;
}

void code_map_free(struct code_map *map)
{
	if (!map)
		return;
	code_map_expire(map, CODE_MAP_NOW);
	while (forget_oldest_present(map))
		continue;
	for (int kind = 0; kind < CODE_KINDS; kind++) {
		g_tree_unref(map->layers[kind].present);
		g_tree_unref(map->layers[kind].past);
	}
	g_free(map);
}

static void keep_to_limit(struct code_map *map)
{
	while (map->counts.bytes > map->options.max_bytes) {
		const struct place *oldest = g_queue_peek_head(&map->past_by_age);

		map->dropped_until = MAX(map->dropped_until, oldest ? oldest->until : map->moment);
		if (oldest) {
			forget_oldest_past(map);
			map->counts.dropped_past++;
		} else if (forget_oldest_present(map)) {
			map->counts.dropped_present++;
		}
	}
}

static void retire(struct code_map *map, struct place *place)
{
	struct layer *layer = layer_of(map, place);

	unlink_present(map, place);
	if (place->since == map->moment) {
		place_free(map, place);
		return;
	}
	place->until = map->moment;
	g_tree_insert(layer->past, place, place);
	layer->past_classes |= UINT64_C(1) << place_class(place);
	g_queue_push_tail_link(&map->past_by_age, &place->link);
	map->counts.past++;
}

/* The last node that is not above @key. */
static GTreeNode *node_up_to(GTree *tree, const struct place *key)
{
	GTreeNode *above = g_tree_upper_bound(tree, key);

	return above ? g_tree_node_previous(above) : g_tree_node_last(tree);
}

static struct place *present_up_to(const struct layer *layer, uint64_t addr)
{
	GTreeNode *node = node_up_to(layer->present, &(struct place){.start = addr});

	return node ? g_tree_node_value(node) : NULL;
}

static void retire_range(struct code_map *map, struct layer *layer, uint64_t start, uint64_t end)
{
	struct place *place;

	while (start < end && (place = present_up_to(layer, end - 1)) && place_end(place) > start)
		retire(map, place);
}

/* Takes over one of the piece's @n_places. */
static void put(struct code_map *map, struct piece *piece, uint64_t start)
{
	struct layer *layer = &map->layers[piece->code.kind];
	struct place *place = g_new(struct place, 1);

	*place = (struct place){
		.start = start, .since = map->moment, .piece = piece, .link.data = place};
	retire_range(map, layer, start, place_end(place));
	g_tree_insert(layer->present, place, place);
	g_queue_push_tail_link(&layer->by_age, &place->link);
	map->counts.present++;
	map->counts.bytes += sizeof(*place) + PLACE_OVERHEAD;
	keep_to_limit(map);
}

static void advance(struct code_map *map, uint64_t moment)
{
	map->moment = MAX(map->moment, moment);
}

static bool fits(uint64_t start, uint64_t size)
{
	return size && size <= UINT64_MAX - start;
}

void code_map_add(struct code_map *map, uint64_t moment, uint64_t start, const struct code *code)
{
	struct piece *piece;

	advance(map, moment);
	if (!fits(start, code->size)) {
		map->counts.invalid++;
		free_data(map, code->data);
		return;
	}
	piece = piece_new(code);
	piece->n_places = 1;
	map->counts.added++;
	map->counts.bytes += piece->bytes;
	put(map, piece, start);
}

static struct place *dynamic_at(struct code_map *map, uint64_t start)
{
	return g_tree_lookup(map->layers[CODE_DYNAMIC].present, &(struct place){.start = start});
}

bool code_map_move(struct code_map *map, uint64_t moment, uint64_t from, uint64_t to)
{
	struct place *place = dynamic_at(map, from);
	struct piece *piece;

	advance(map, moment);
	if (!place) {
		map->counts.unknown_moves++;
		return false;
	}
	piece = place->piece;
	if (!fits(to, piece->code.size)) {
		map->counts.invalid++;
		retire(map, place);
		return true;
	}
	piece->n_places++;
	retire(map, place);
	put(map, piece, to);
	return true;
}

bool code_map_delete(struct code_map *map, uint64_t moment, uint64_t start)
{
	struct place *place = dynamic_at(map, start);

	advance(map, moment);
	if (!place) {
		map->counts.unknown_deletes++;
		return false;
	}
	retire(map, place);
	return true;
}

void code_map_delete_range(struct code_map *map, uint64_t moment, uint64_t start, uint64_t end)
{
	advance(map, moment);
	retire_range(map, &map->layers[CODE_DYNAMIC], start, end);
}

/* Looks for the places that held @addr at some moment from @since to @until. */
struct search {
	uint64_t addr;
	uint64_t since;
	uint64_t until;
	const struct place *newest;
	bool contested; /* there are several names, or may be */
};

static void consider(struct search *search, const struct place *place)
{
	const struct place *newest = search->newest;

	if (search->addr >= place_end(place) || place->since > search->until)
		return;
	if (newest && !g_str_equal(newest->piece->code.name, place->piece->code.name))
		search->contested = true;
	if (!newest || place->since > newest->since)
		search->newest = place;
}

static void search_past_class(struct search *search, const struct layer *layer, int class)
{
	struct piece sized = {.code.size = UINT64_C(1) << class};
	struct place key = {.start = search->addr, .until = UINT64_MAX, .piece = &sized};
	GTreeNode *node = node_up_to(layer->past, &key);

	for (int step = 0; node && !search->contested; step++, node = g_tree_node_previous(node)) {
		const struct place *place = g_tree_node_value(node);

		if (place_class(place) != class ||
		    (search->addr - place->start) / 2 >= sized.code.size)
			break;
		if (step == MAX_PAST_STEPS)
			search->contested = true;
		else if (place->until > search->since)
			consider(search, place);
	}
}

static void search_layer(struct search *search, const struct code_map *map, enum code_kind kind)
{
	const struct layer *layer = &map->layers[kind];
	const struct place *present = present_up_to(layer, search->addr);

	if (present)
		consider(search, present);
	if (search->since >= map->moment)
		return;
	for (uint64_t classes = layer->past_classes; classes; classes &= classes - 1) {
		if (search->newest && search->newest->since <= search->since &&
		    (search->newest == present || search->since == search->until))
			return;
		search_past_class(search, layer, __builtin_ctzll(classes));
	}
}

static struct code *find_of_kind(const struct code_map *map, enum code_kind kind, uint64_t moment,
				 uint64_t addr, uint64_t *offset)
{
	struct search search = {addr, moment, moment};

	search_layer(&search, map, kind);
	if (!search.newest)
		return NULL;
	if (offset)
		*offset = addr - search.newest->start;
	return &search.newest->piece->code;
}

struct code *code_map_find_sole(const struct code_map *map, uint64_t since, uint64_t until,
				uint64_t addr, bool *contested)
{
	struct search search = {addr, since, until};

	search_layer(&search, map, CODE_DYNAMIC);
	/* A rival may have been dropped for the memory limit. */
	if (search.newest && search.newest->since > since && since < map->dropped_until)
		search.contested = true;
	*contested = search.contested;
	return search.newest && !search.contested ? &search.newest->piece->code : NULL;
}

struct code *code_map_find(const struct code_map *map, uint64_t moment, uint64_t addr,
			   uint64_t *offset)
{
	struct code *code = NULL;

	for (int kind = 0; kind < CODE_KINDS && !code; kind++)
		code = find_of_kind(map, kind, moment, addr, offset);
	return code;
}

void code_map_expire(struct code_map *map, uint64_t moment)
{
	const struct place *place;

	while ((place = g_queue_peek_head(&map->past_by_age)) && place->until <= moment)
		forget_oldest_past(map);
}

const struct code_map_counts *code_map_counts(const struct code_map *map)
{
	return &map->counts;
}

uint32_t code_line_at(const struct code *code, uint64_t offset)
{
	size_t low = 0, high = code->n_lines;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (code->lines[middle].offset <= offset)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? code->lines[low - 1].line : 0;
}
