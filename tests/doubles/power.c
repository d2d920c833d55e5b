// Stands in for IOKit, CoreFoundation, libdispatch, the Objective-C runtime and user32, with the signatures that their headers declare.
#include <pthread.h>
#include <stdint.h>
#include <string.h>

typedef void (*Callback)(void *, uint32_t, uint32_t, void *);
static Callback callback;
static int port, queue, matching, yes = 1, no = 0, is_shut, causes_sleep = 1, is_delivering, held;
static intptr_t allowed;
static uint32_t pending;

uint32_t IORegisterForSystemPower(void *context, void **out, Callback given, uint32_t *notifier) {
  callback = given, *out = &port, *notifier = 9;
  return 42;
}
int IODeregisterForSystemPower(uint32_t *notifier) { return is_delivering = *notifier != 9; }
int IOAllowPowerChange(uint32_t connection, intptr_t token) { return allowed = connection == 42 ? token : -1, 0; }
void IONotificationPortSetDispatchQueue(void *given, void *on) { is_delivering = given == &port && on == &queue; }
void *dispatch_get_global_queue(intptr_t priority, uintptr_t flags) { return &queue; }
void *IOServiceMatching(const char *name) { return strcmp(name, "IOPMrootDomain") ? 0 : &matching; }
uint32_t IOServiceGetMatchingService(uint32_t main_port, void *given) { return given == &matching ? 5 : 0; }
void *CFStringCreateWithCString(void *allocator, const char *text, uint32_t encoding) {
  held++;
  return !strcmp(text, "AppleClamshellState") ? &is_shut : !strcmp(text, "AppleClamshellCausesSleep") ? &causes_sleep : 0;
}
void *IORegistryEntryCreateCFProperty(uint32_t entry, int *key, void *allocator, uint32_t options) {
  return entry == 5 && key ? (held++, *key ? &yes : &no) : 0;
}
uint8_t CFBooleanGetValue(int *value) { return *value; }
void CFRelease(void *object) { held--; }

static int process_info, string, activity, pools, activities, activity_references;
void *objc_getClass(const char *name) { return !strcmp(name, "NSProcessInfo") ? &process_info : !strcmp(name, "NSString") ? &string : 0; }
void *sel_registerName(const char *name) { return strdup(name); }
void *objc_autoreleasePoolPush(void) { return pools++, &pools; }
void objc_autoreleasePoolPop(void *pool) { pools -= pool == &pools; }
void *objc_msgSend(void *receiver, const char *selector, uintptr_t first, void *second) {
  if (receiver == &process_info && !strcmp(selector, "processInfo")) return &process_info;
  if (receiver == &string && !strcmp(selector, "stringWithUTF8String:") && pools) return &string;
  // Bit 20 would keep the Mac awake.
  if (receiver == &process_info && !strcmp(selector, "beginActivityWithOptions:reason:") && first == (0xFFFFFF & ~(1 << 20)) && second == &string)
    return activities++, &activity;
  if (receiver == &process_info && !strcmp(selector, "endActivity:") && (void *)first == &activity && activity_references) activities--;
  if (receiver == &activity) activity_references += !strcmp(selector, "retain") - !strcmp(selector, "release");
  return receiver;
}

static struct { uint8_t guid[16]; uint32_t length, value; } setting = {{0}, 4, 0};
void *RegisterPowerSettingNotification(uintptr_t window, void *guid, uint32_t flags) {
  struct { uint32_t a; uint16_t b, c; uint8_t d[8]; } lid = {0xBA3E0F4D, 0xB817, 0x4094, {0xA2, 0xD1, 0xD5, 0x63, 0x79, 0xE6, 0xA0, 0xF3}};
  memcpy(setting.guid, &lid, 16);
  return window == 77 && flags == 0 && !memcmp(guid, &lid, 16) ? &setting : 0;
}

// What the test calls. Like the real one, a message comes on another thread.
static void *deliver(void *token) { return callback(0, 5, pending, token), (void *)0; }
void announce(uint32_t type, intptr_t token) {
  pthread_t thread;
  pending = type;
  if (is_delivering && !pthread_create(&thread, 0, deliver, (void *)token)) pthread_detach(thread);
}
void set_lid(int shut, int sleeps) { is_shut = shut, causes_sleep = sleeps; }
intptr_t last_allowed(void) { return allowed; }
int objects_held(void) { return held + pools + activity_references; }
int activities_held(void) { return activities; }
uintptr_t lid_setting(uint32_t is_open) { return setting.value = is_open, (uintptr_t)&setting; }
