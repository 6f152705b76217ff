/* The loops of wc and of the fixed-string search. As on the CPU, what a byte ends depends only on the few
   bytes before it, so every work item decides alone. SPAN and the COUNT_ rules are defined by device.py. */

#define WITHIN(byte, low, high) ((byte) >= (low) && (byte) <= (high))
/* The byte so far before text[at]. Bytes before the start of the text count as spaces. */
#define BACK(distance) (at >= (distance) ? text[at - (distance)] : ' ')

/* The length of the space that ends at text[at]: 0 to 3. It must agree with native/scan/count_kernel.h. */
static uint space_length(global const uchar *text, long at, uint rules)
{
    uchar last = BACK(0), second = BACK(1), third = BACK(2);
    bool breaks = !(rules & COUNT_POSIX), a0 = last == 0xA0 && breaks;
    if (last == ' ' || WITHIN(last, '\t', '\r'))
        return 1;
    if (!(rules & COUNT_UTF8))
        return a0;
    if (second == 0xC2)
        return 2 * a0;
    if (third == 0xE2 && second == 0x80)
        return 3 * ((WITHIN(last, 0x80, 0x8A) && (breaks || last != 0x87)) || WITHIN(last, 0xA8, 0xA9) ||
                    (last == 0xAF && breaks));
    if (third == 0xE2 && second == 0x81)
        return 3 * (last == 0x9F || a0);
    return 3 * (last == 0x80 && ((third == 0xE1 && second == 0x9A) || (third == 0xE3 && second == 0x80)));
}

/* Whether text[at] is the last byte of a valid UTF-8 character. */
static bool ends_character(global const uchar *text, long at)
{
    uchar last = BACK(0), second = BACK(1), third = BACK(2), fourth = BACK(3);
    if (!WITHIN(last, 0x80, 0xBF))
        return last < 0x80;
    if (!WITHIN(second, 0x80, 0xBF))
        return WITHIN(second, 0xC2, 0xDF);
    if (WITHIN(third, 0xE0, 0xEF))
        return third == 0xE0 ? second > 0x9F : third != 0xED || second <= 0x9F;
    return WITHIN(third, 0x80, 0xBF) && WITHIN(fourth, 0xF0, 0xF4) &&
           (fourth == 0xF0 ? third > 0x8F : fourth != 0xF4 || third <= 0x8F);
}

/* -1 in each lane that holds an ASCII space, else 0. */
static char16 spaces(uchar16 bytes)
{
    return (bytes == (uchar)' ') | (bytes - (uchar)'\t' <= (uchar)('\r' - '\t'));
}

static uint sum(char16 lanes)
{
    ushort8 halves = convert_ushort8(lanes.lo) + convert_ushort8(lanes.hi);
    ushort4 quarters = halves.lo + halves.hi;
    return quarters.x + quarters.y + quarters.z + quarters.w;
}

/* Each item counts SPAN bytes of one file. `files` holds (start, length, first item) for each, and `counts`
   gets (lines, words, characters) for each item. */
kernel void count(global const uchar *block, global const uint *files, global uint *counts, uint items,
                  uint file_count, uint rules)
{
    uint item = get_global_id(0), file = 0;
    if (item >= items)
        return;
    for (uint above = file_count; above - file > 1;) {
        uint middle = (file + above) / 2;
        if (files[3 * middle + 2] <= item)
            file = middle;
        else
            above = middle;
    }
    global const uchar *text = block + files[3 * file];
    long length = files[3 * file + 1], at = (long)(item - files[3 * file + 2]) * SPAN;
    long end = min(at + SPAN, length);
    char16 ascii_lines = 0, ascii_words = 0;
    uint lines = 0, words = 0, characters = 0;
    while (at < end) {
        if (at && at + 16 <= end) {
            uchar16 bytes = vload16(0, text + at), before = vload16(0, text + at - 1);
            ulong2 seen = as_ulong2(bytes | before);
            if (!((seen.x | seen.y) & 0x8080808080808080)) {
                ascii_lines -= bytes == (uchar)'\n';
                ascii_words -= spaces(bytes) & ~spaces(before);
                characters += 16;
                at += 16;
                continue;
            }
        }
        for (long stop = min(at + 16, end); at < stop; at++) {
            uint space = space_length(text, at, rules);
            lines += text[at] == '\n';
            words += space && !space_length(text, at - space, rules);
            characters += ends_character(text, at);
        }
    }
    words += end == length && !space_length(text, length - 1, rules);
    vstore3((uint3)(lines + sum(ascii_lines), words + sum(ascii_words), characters), item, counts);
}

/* The low bit of each lane, packed in order. */
static ushort bits(char16 lanes)
{
    ulong2 halves = as_ulong2(lanes & (char)1) * 0x0102040810204080 >> 56;
    return halves.x | halves.y << 8;
}

/* With `caseless`, ASCII capitals become small letters. */
static uchar16 folded(uchar16 bytes, uint caseless)
{
    return caseless ? bytes | (as_uchar16(bytes - (uchar)'A' < (uchar)26) & (uchar)32) : bytes;
}

/* Each item takes SPAN bytes, and sets a bit of `marks` for each at which a string starts. The bits of the
   terminators follow, from marks[words]. `strings` holds each string's length and then its bytes. The text has
   room for 16 bytes and the longest string after it. */
kernel void search(global const uchar *text, global const uint *strings, global ushort *marks, uint items,
                   uint length, uint words, uint string_count, uint caseless, uint terminator)
{
    uint item = get_global_id(0);
    if (item >= items)
        return;
    for (uint at = item * SPAN; at < min((item + 1) * SPAN, length); at += 16) {
        uchar16 bytes = vload16(0, text + at), firsts = folded(bytes, caseless);
        global const uint *string = strings;
        uint found = 0;
        for (uint number = 0; number < string_count; number++, string += 1 + string[0]) {
            uint size = string[0];
            if (size > length - at)
                continue;
            ushort alive = bits(firsts == (uchar)string[1]) & (0xFFFF >> (15 - min(length - at - size, 15u)));
            for (uint i = size - 1; alive && i; i--)
                alive &= bits(folded(vload16(0, text + at + i), caseless) == (uchar)string[1 + i]);
            found |= alive;
        }
        marks[at / 16] = found;
        marks[words + at / 16] = bits(bytes == (uchar)terminator) & (0xFFFF >> (16 - min(length - at, 16u)));
    }
}
