/* signals: how the process meets closed pipes, size limits and files that shrink while they are mapped. */
#pragma once

/*
 * Makes a closed pipe and a file size limit ordinary write errors, and a mapped file that shrank a message naming
 * it. These are handlers, not SIG_IGN, so that programs we execute start with the usual dispositions.
 */
void signals_install(void);

/*
 * Between these two, one Ctrl-C passes us by. It is meant for the recorder that feeds our pipe, which then ends the
 * input; a second one ends us. A handler that somebody else has installed is left alone.
 */
void signals_spare_one_interrupt(void);
void signals_stop_sparing(void);
