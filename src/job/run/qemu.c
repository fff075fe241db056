/* QEMU's command line, and its process. */
#include <elf.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "base/text.h"
#include "deps/system.h"
#include "job/run/machine.h"
#include "source/guest/guest.h"

#define MEMORY_SPARE (512 * MIB)
/* The root filesystem may take half of what is left beside the archive itself. */
#define MEMORY_PER_BYTE 3
#define STOP_WAIT (5 * SECOND)
#define STOP_STEP MILLISECOND

/*
 * With init=, a runner that cannot start is a panic, and not a reason to try /sbin/init. The check
 * of the timer can fail on a busy host. source/guest/run.sh explains norandmaps, and takes it back.
 */
#define APPENDED_MAX 1900 /* of the 2048 bytes of a command line */
#define KERNEL_ARGUMENTS                                                                           \
	"quiet panic=-1 oops=panic no_timer_check norandmaps rdinit=" GUEST_RUNNER                 \
	" init=" GUEST_RUNNER

static const struct board {
	uint16_t machine;
	const char *program, *package, *console;
	const char *emulated_cpu;
	const char *arguments; /* separated by spaces */
} boards[] = {
	{ .machine = EM_X86_64,
	  .program = "qemu-system-x86_64",
	  .package = "qemu-system-x86",
	  .console = "ttyS0",
	  /* Without these the kernel copies by words and walks fewer tables, which emulates faster.
	   */
	  .emulated_cpu = "max,erms=off,fsrm=off,la57=off",
	  .arguments = "-serial chardev:port1 -serial chardev:port2 -serial chardev:port3" },
	{ .machine = EM_AARCH64,
	  .program = "qemu-system-aarch64",
	  .package = "qemu-system-arm",
	  .console = "ttyAMA0",
	  /* The architected algorithm of pointer authentication is very slow to emulate. */
	  .emulated_cpu = "max,pauth-impdef=on",
	  /* The card's first port only takes the name ttyS0, so that the others are as on x86. */
	  .arguments =
		  "-machine virt,gic-version=max -chardev null,id=unused -device "
		  "pci-serial-4x,chardev1=unused,chardev2=port1,chardev3=port2,chardev4=port3" },
};

static volatile sig_atomic_t qemu_pid;

static const struct board *board_of(const struct boot_kernel *kernel)
{
	for (size_t i = 0; i < COUNT_OF(boards); i++)
		if (boards[i].machine == kernel->facts.machine)
			return &boards[i];
	return NULL;
}

int qemu_find(const struct boot_kernel *kernel, char path[PATH_MAX], struct error *err)
{
	const struct board *board = board_of(kernel);

	if (!board)
		return error_set(err, -ENOTSUP,
				 "%s: is neither for x86-64 nor for arm64; make an archive with "
				 "--guest, and start QEMU yourself",
				 kernel->path);
	if (search_path_find(getenv("PATH") ?: STANDARD_COMMAND_PATH, board->program, path))
		return 0;
	return error_set(err, -ENOENT, "%s is not installed; on Debian it is in the package %s",
			 board->program, board->package);
}

/* Without VMX or SVM, /dev/kvm is a paravirtual one such as PVM, where an ordinary kernel hangs. */
static bool cpu_can_host(uint16_t machine)
{
#if defined(__x86_64__)
	const unsigned vmx = 1U << 5, svm = 1U << 2;
	unsigned a, b, c, d;

	return machine == EM_X86_64 && ((__get_cpuid(1, &a, &b, &c, &d) && c & vmx) ||
					(__get_cpuid(0x80000001, &a, &b, &c, &d) && c & svm));
#elif defined(__aarch64__)
	return machine == EM_AARCH64;
#else
	return false;
#endif
}

/* The accelerator that the user's arguments choose, or NULL. QEMU takes one dash or two. */
static const char *chosen_accelerator(const string_array *arguments)
{
	array_each(argument, arguments) {
		const char *option = *argument + text_starts_with(*argument, "--");

		if (strcmp(option, "-enable-kvm") == 0)
			return "kvm";
		if (strcmp(option, "-accel") == 0 && argument != array_last(arguments))
			return argument[1];
		if (text_starts_with(option, "accel=") || strstr(option, ",accel="))
			return strstr(option, "accel=") + strlen("accel=");
	}
	return NULL;
}

struct words {
	string_array list;
	struct arena arena;
	bool lacks_memory;
};

static void words_cleanup(struct words *words)
{
	free(words->list.items);
	arena_cleanup(&words->arena);
}

static void add_word(struct words *words, const char *word)
{
	word = word ? arena_string(&words->arena, word) : NULL;
	words->lacks_memory |= !word || array_push(&words->list, word) < 0;
}

/* Splits the text at its spaces, so it must have nothing of the user's. */
PRINTF(2, 3) static void add_words(struct words *words, const char *format, ...)
{
	char text[256], *rest = text;
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	while (rest)
		add_word(words, strsep(&rest, " "));
}

static void add_processor(struct words *words, const struct board *board,
			  const struct run_request *run)
{
	const char *chosen = chosen_accelerator(&run->qemu_arguments);
	bool has_kvm =
		chosen ? text_starts_with(chosen, "kvm")
		       : cpu_can_host(board->machine) && access("/dev/kvm", R_OK | W_OK) == 0;

	/* QEMU goes on to the second if another hypervisor holds the processor. */
	if (!chosen)
		add_words(words, has_kvm ? "-accel kvm -accel tcg" : "-accel tcg");
	add_words(words, "-cpu %s", has_kvm ? "max" : board->emulated_cpu);
}

static void add_kernel(struct words *words, const struct board *board,
		       const struct machine *machine)
{
	AUTO_FREE char *line = NULL;
	size_t size;
	FILE *out = open_memstream(&line, &size);

	add_word(words, "-kernel");
	add_word(words, machine->kernel->path);
	add_words(words, "-initrd %s -append", path_of_fd(machine->archive, NULL).text);
	if (out) {
		fprintf(out, "console=%s " KERNEL_ARGUMENTS, board->console);
		array_each(argument, &machine->run->kernel_arguments)
			fprintf(out, " %s", *argument);
		words->lacks_memory |= ferror(out) | fclose(out);
	}
	add_word(words, line);
}

/* The user's arguments come last, since QEMU lets a later -m or -cpu override an earlier one. */
static int make_words(struct words *words, const struct machine *machine, const struct ports *ports)
{
	const struct board *board = board_of(machine->kernel);

	add_words(words, "%s -nodefaults -no-user-config -display none -no-reboot -m %" PRIu64 "M",
		  board->program, (MEMORY_SPARE + MEMORY_PER_BYTE * machine->unpacked_size) / MIB);
	add_processor(words, board, machine->run);
	for (int port = 0; port < PORT_COUNT; port++)
		add_words(words, "-chardev socket,id=port%d,fd=%d", port, ports->fds[port]);
	add_words(words, "-serial chardev:port0 %s", board->arguments);
	add_kernel(words, board, machine);
	array_each(argument, &machine->run->qemu_arguments)
		add_word(words, *argument);
	return words->lacks_memory ? -ENOMEM : array_push(&words->list, NULL);
}

/*
 * child_start() cannot ask for a signal at the death of the parent. In a session of its own, QEMU
 * gets no signal from the terminal, and cannot change its modes.
 */
static _Noreturn void become_qemu(const char *path, const struct words *words, int archive,
				  const struct ports *ports, pid_t parent)
{
	int console = ports->fds[PORT_CONSOLE];
	sigset_t none;

	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(EXIT_FAILURE);
	setsid();
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(console, STDOUT_FILENO);
	dup2(console, STDERR_FILENO);
	fcntl(archive, F_SETFD, 0);
	for (int port = 0; port < PORT_COUNT; port++)
		fcntl(ports->fds[port], F_SETFD, 0);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	execv(path, (char *const *)words->list.items);
	dprintf(console, "%s: %s\n", path, strerror(errno));
	_exit(EXIT_FAILURE);
}

void ports_cleanup(struct ports *ports)
{
	for (int port = 0; port < PORT_COUNT; port++)
		fd_cleanup(&ports->fds[port]);
}

int qemu_start(const char *path, const struct machine *machine, struct ports *ports,
	       struct error *err)
{
	AUTO(ports) struct ports theirs = PORTS_INIT;
	size_t appended = 0;
	AUTO(words) struct words words = { 0 };
	pid_t parent = getpid(), child;

	for (int port = 0; port < PORT_COUNT; port++) {
		int ends[2];

		if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
			return error_errno(err, "cannot make a socket for QEMU");
		ports->fds[port] = ends[0];
		theirs.fds[port] = ends[1];
	}
	array_each(argument, &machine->run->kernel_arguments)
		appended += strlen(*argument) + 1;
	if (appended > APPENDED_MAX)
		return error_set(
			err, -E2BIG,
			"--append: is longer than the %d bytes that the kernel has room for",
			APPENDED_MAX);
	if (make_words(&words, machine, &theirs) < 0)
		return error_memory(err);
	child = fork();
	if (child == 0)
		become_qemu(path, &words, machine->archive, &theirs, parent);
	qemu_pid = MAX(child, 0);
	return child < 0 ? error_errno(err, "cannot start %s", path) : 0;
}

/* SIGTERM lets QEMU write back the disks that the user has added. */
void run_stop_qemu(void)
{
	pid_t pid = qemu_pid;
	int64_t waited = 0;

	if (pid == 0)
		return;
	for (; waitpid(pid, NULL, WNOHANG) == 0; waited += STOP_STEP) {
		if (waited == 0 || waited == STOP_WAIT)
			kill(pid, waited == 0 ? SIGTERM : SIGKILL);
		clock_sleep(STOP_STEP);
	}
	qemu_pid = 0;
}
