// Spends 400 ms of CPU time in lines 4 and 5.
function hot(n) {
	let sum = 0;
	for (let i = 0; i < n; i++)
		sum = (sum * 31 + i) % 1000003;
	return sum;
}
while (process.cpuUsage().user < 400000)
	hot(1000000);
