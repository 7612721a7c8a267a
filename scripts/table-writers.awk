# The reader of C behind scripts/table-writers. It relies on Linux's coding style: only a
# function's name and its outermost braces begin in the first column.

function glob_to_regex(glob) {
	gsub(/[.]/, "[.]", glob)
	gsub(/[*]/, ".*", glob)
	gsub(/,/, "|", glob)
	return "^(" glob ")$"
}

# A line of the list that begins with '#' is the reason for those that follow it.
BEGIN {
	while ((getline line < list) > 0) {
		if (line ~ /^#/)
			reason = substr(line, 3)
		else if (split(line, field) == 3 && (field[1] == "all" || field[1] "" == version)) {
			known[++rules] = line
			why[rules] = reason
			files[rules] = glob_to_regex(field[2])
			names[rules] = glob_to_regex(field[3])
		}
	}
}

function explain(    rule) {
	for (rule = 1; rule <= rules; rule++) {
		if (file ~ files[rule] && name ~ names[rule]) {
			used[rule] = 1
			return why[rule]
		}
	}
	return ""
}

function report(    reason) {
	if (written_at) {
		reason = hooked ? "" : explain()
		printf "%-7s %s:%d %s%s\n", hooked ? "hooked" : reason ? "safe" : "UNKNOWN", file,
			written_at, name, reason ? ": " reason : ""
		unknown += !hooked && !reason
	}
	written_at = hooked = inside = 0
}

function without_comments(text,    at, rest) {
	if (in_comment) {
		if (!(at = index(text, "*/")))
			return ""
		text = " " substr(text, at + 2)
		in_comment = 0
	}
	if (index(text, "\""))
		gsub(/"[^"]*"/, "\"\"", text)
	while ((at = index(text, "/*")) && !((rest = index(text, "//")) && rest < at)) {
		rest = substr(text, at + 2)
		text = substr(text, 1, at - 1)
		if ((at = index(rest, "*/")))
			text = text substr(rest, at + 2)
		else
			in_comment = 1
	}
	return (at = index(text, "//")) ? substr(text, 1, at - 1) : text
}

FNR == 1 {
	report()
	file = FILENAME
	in_comment = caller_syncs = 0
}

{ code = without_comments($0) }

code ~ /^#define PTLOCAL_CALLER_SYNCS/ { caller_syncs = 1 }

# The name of a function or a macro. What follows it on the line belongs to it.
!inside && code ~ /^[A-Za-z_#]/ && match(code, /[A-Za-z0-9_]+[(]/) {
	report()
	name = substr(code, RSTART, RLENGTH - 1)
	code = substr(code, RSTART + RLENGTH)
}

code ~ /^[{]/ { inside = 1 }

code ~ /p(te|md|ud|4d|gd)|_PAGE_BIT_|ptlocal_/ {
	if (!written_at && (code ~ ENVIRON["RAW"] || (caller_syncs && code ~ ENVIRON["ACCESSORS"])))
		written_at = FNR
	if (code ~ ENVIRON["HOOKS"])
		hooked = 1
}

code ~ /^[}]/ { report() }

END {
	report()
	for (rule = 1; rule <= rules; rule++) {
		if (!used[rule]) {
			print "UNUSED  " known[rule]
			unused++
		}
	}
	fflush()
	if (unknown)
		print "table-writers: each UNKNOWN function needs a hook, or a line in " list > "/dev/stderr"
	if (unused)
		print "table-writers: each UNUSED line of " list " matches nothing in this Linux" > "/dev/stderr"
	exit unknown || unused
}
