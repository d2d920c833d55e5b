# Gives a guest's kernel a lid switch, which QEMU lacks. Writing 1 to /run/lid shuts it, and 0 opens it.
use strict;
my ($EV_SW, $SW_LID, $UI_SET_EVBIT, $UI_SET_SWBIT, $UI_DEV_CREATE) = (5, 0, 0x40045564, 0x4004556d, 0x5501);

open(my $device, '>', '/dev/uinput') or die $!;
ioctl($device, $UI_SET_EVBIT, $EV_SW) && ioctl($device, $UI_SET_SWBIT, $SW_LID) or die $!;
syswrite($device, pack('a1116', 'Lid Switch')) && ioctl($device, $UI_DEV_CREATE, 0) or die $!;
system('mkfifo', '/run/lid');
while (open(my $pipe, '<', '/run/lid')) {
  my $is_shut = <$pipe>;
  syswrite($device, pack('x16 S S l x24', $EV_SW, $SW_LID, $is_shut)) if defined $is_shut;
}
