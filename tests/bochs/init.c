/* The guest's first process. It runs the command in /command, one word a line, prints its exit
   status and switches the emulator off. */
#include <stdio.h>
#include <string.h>
#include <sys/io.h>
#include <sys/mount.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

enum { most_words = 32, shutdown_port = 0x8900 };

int main(void) {
  mount("proc", "/proc", "proc", 0, NULL);
  mount("sysfs", "/sys", "sysfs", 0, NULL);

  static char text[4096];
  FILE* file = fopen("/command", "r");
  int status = -1;
  if (file != NULL && fread(text, 1, sizeof text - 1, file) > 0) {
    char* words[most_words + 1] = {strtok(text, "\n")};
    for (int i = 1; i < most_words; ++i) words[i] = strtok(NULL, "\n");
    if (fork() == 0) _exit(execv(words[0], words));
    wait(&status);
  }
  printf("guest status %d\n", status);
  fflush(stdout);
  tcdrain(STDOUT_FILENO);

  ioperm(shutdown_port, 1, 1);
  for (const char* letter = "Shutdown"; *letter != '\0'; ++letter) outb(*letter, shutdown_port);
  return 0;
}
