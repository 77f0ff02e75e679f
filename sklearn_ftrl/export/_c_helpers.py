"""The C functions that an exported model may call, by name. A file gets only those that it uses."""

HELPERS = {
    "find_number": """\
/* The place of a key among n rising ones, or else n. */
static int find_number(const double *keys, int n, double key) {
    int low = 0, high = n;
    while (low < high) {
        int middle = (low + high) / 2;
        if (keys[middle] < key) low = middle + 1; else high = middle;
    }
    return low < n && keys[low] == key ? low : n;
}
""",
    "find_text": """\
/* As strcmp. A loose text counts in lower case, and without its outer spaces. */
static int compare(const char *key, const char *text, int is_loose) {
    const char *end = text;
    while (*end) end++;
    while (is_loose && *text == ' ') text++;
    while (is_loose && end > text && end[-1] == ' ') end--;
    for (; text < end; key++, text++) {
        int letter = (unsigned char)*text;
        if (is_loose && letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
        if ((unsigned char)*key != letter) return (unsigned char)*key - letter;
    }
    return *key != 0;
}

/* The place of a text among n sorted ones, or else n. */
static int find_text(const char *const *keys, int n, const char *text, int is_loose) {
    int low = 0, high = text ? n : 0;
    while (low < high) {
        int middle = (low + high) / 2, order = compare(keys[middle], text, is_loose);
        if (order == 0) return middle;
        if (order < 0) low = middle + 1; else high = middle;
    }
    return n;
}
""",
    "add_product": """\
static void add_product(const double *inputs, int n, const double *weights, int width,
                        double *sums) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < width; k++) sums[k] += inputs[i] * weights[(long)i * width + k];
}
""",
    "add_trees": """\
/* A split's children are `next` and the node after it. A leaf has the feature -1, and its
 * values begin at `next`. */
typedef struct { double threshold; int feature, next; char missing_left; } tree_node;

static void add_trees(const double *inputs, const int *roots, int n_trees, const tree_node *nodes,
                      const double *leaves, int width, int trees_per_round, double *sums) {
    for (int tree = 0; tree < n_trees; tree++) {
        const tree_node *node = nodes + roots[tree];
        while (node->feature >= 0) {
            double x = inputs[node->feature];
            node = nodes + node->next + (isnan(x) ? !node->missing_left : x > node->threshold);
        }
        for (int k = 0; k < width; k++) sums[tree % trees_per_round + k] += leaves[node->next + k];
    }
}
""",
}
