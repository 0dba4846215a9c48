# A small web application, which a thread of its own loads on loopback for some milliseconds of CPU
# time. It then prints how many of stackprof's samples had each function: as the leaf, and at all.
require "erb"
require "json"
require "net/http"
require "stackprof"
require "webrick"

Item = Struct.new(:name, :cents, :tags)

class Shop
  PAGE = ERB.new("<% items.each do |item| %><li><%= ERB::Util.h(item.name) %></li><% end %>")

  def items = (1..60).map { Item.new("item <#{_1}>", _1 * 37 % 101, %w[new sale]) }

  def checksum(text)
    sum = index = 0
    sum = (sum * 31 + text.getbyte(index - 1)) & 0xffffff while (index += 1) <= text.bytesize
    sum
  end

  def page
    items = self.items.sort_by(&:cents)
    text = PAGE.result(binding) + JSON.generate(items.map(&:to_h))
    "#{text}#{checksum(text)}"
  end
end

server = WEBrick::HTTPServer.new(
  BindAddress: "127.0.0.1", Port: 0, AccessLog: [], Logger: WEBrick::Log.new(File::NULL)
)
server.mount_proc("/") { |_, response| response.body = Shop.new.page }
Thread.new { server.start }

def cpu_time = Process.clock_gettime(Process::CLOCK_PROCESS_CPUTIME_ID, :millisecond)

finish = cpu_time + Integer(ARGV[0])
profile = StackProf.run(mode: :cpu, interval: 1000) do
  Net::HTTP.new("127.0.0.1", server[:Port], nil).get("/").value while cpu_time < finish
end
puts JSON.generate(profile[:frames].values.map { _1.values_at(:name, :samples, :total_samples) })
