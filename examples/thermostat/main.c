/* Runs the thermostat against a model of a room. In this folder:
 *
 *     shoal build --emit header thermostat.ept -o thermostat.h
 *     shoal build --emit obj thermostat.ept -o thermostat.o
 *     cc main.c thermostat.o -o thermostat && ./thermostat
 */
#include <stdio.h>

#include "thermostat.h"

int main(void) {
    const thermostat_band_t wanted = {.low = 19.0f, .high = 21.0f};
    thermostat_control_state state;
    thermostat_control_out out;
    float room = 16.0f;

    thermostat_control_reset(&state);
    for (int minute = 0; minute < 20; minute++) {
        thermostat_control_step(room, &wanted, &out, &state);
        printf("%2d  %4.1f", minute, room);
        if (out.mode == thermostat_Heating) {
            printf("  heating for %d%s", (int)out.burning, out.alarm ? ", too long" : "");
        }
        printf("\n");
        room += out.mode == thermostat_Heating ? 1.0f : -1.0f;
    }
    return 0;
}
