# The interactive shell reads this when it starts.

time_left() {
    left=$((PROCTOR_DEADLINE - $(/bin/date +%s)))
    [ $left -gt 0 ] || left=0
    printf '%d:%02d:%02d' $((left / 3600)) $((left / 60 % 60)) $((left % 60))
}
PS1='[$(time_left) left] $PWD\$ '

# The description of a rare terminal may lie where the sandbox cannot see it.
tput longname >/dev/null 2>&1 || export TERM=xterm-256color
